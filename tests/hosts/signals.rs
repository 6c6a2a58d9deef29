//! Signals and exit statuses, with real programs and real signals.
#![cfg(unix)]

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process_group};
use shajara_tests::ms;

use crate::support::child::{End, LATER, Program};
use crate::support::hosts::command;

const SIGNALLED: &str = env!("CARGO_BIN_EXE_signalled");
const CLEANED_UP: [&str; 2] = ["child's cleanup", "root's cleanup"];

impl Program {
    fn start(behaviour: &str) -> Self {
        Self::of(command(SIGNALLED).arg(behaviour))
    }

    fn with_plain_main(behaviour: &str) -> Self {
        Self::of(command(env!("CARGO_BIN_EXE_unsignalled")).arg(behaviour))
    }

    /// Runs `script`, in which `$0` is the program.
    fn under_bash(script: &str) -> Self {
        Self::of(command("bash").args(["-c", script, SIGNALLED]))
    }
}

#[track_caller]
fn assert_died_of(end: &End, signal: Signal) {
    assert_eq!(end.status.signal(), Some(signal.as_raw()), "{}", end.errors);
}

#[test]
fn a_program_that_ends_by_itself_has_its_own_status() {
    for (behaviour, status) in [("succeed", 0), ("exit-7", 7)] {
        let end = Program::start(behaviour).end();
        assert_eq!(end.lines, ["root's cleanup"]);
        assert_eq!((end.status.code(), &*end.errors), (Some(status), ""));
    }
}

#[test]
fn a_failure_or_a_panic_exits_with_1_and_the_report() {
    let reports = [
        (
            "fail",
            "Error: scope `main` failed: no such table\n    in scope `load` at ",
        ),
        (
            "panic",
            "Error: scope `main` failed: panicked: bang\n    at tests/src/bin/signalled.rs:17\n    in scope `main` at ",
        ),
    ];
    for (behaviour, report) in reports {
        let end = Program::start(behaviour).end();
        assert_eq!(end.lines, ["root's cleanup"]);
        assert!(end.errors.contains(report), "{}", end.errors);
        assert_eq!(end.status.code(), Some(1));
    }
}

#[test]
fn a_signal_cancels_the_root_and_ends_the_program_after_its_cleanup() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let end = Program::start("serve").after("ready", signal).end();
        assert_eq!(end.lines, ["child's cleanup", "root's cleanup"]);
        assert_eq!(end.errors, "");
        assert_died_of(&end, signal);
    }
}

/// Rule 17.
#[test]
fn a_failure_in_the_cleanup_outranks_the_signal() {
    let end = Program::start("fail-in-cleanup")
        .after("ready", Signal::TERM)
        .end();
    assert_eq!(end.lines, ["child's cleanup", "root's cleanup"]);
    assert!(end.errors.contains("no rollback"), "{}", end.errors);
    assert_eq!(end.status.code(), Some(1));
}

#[test]
fn a_second_signal_exits_without_the_rest_of_the_cleanup() {
    let program = Program::start("stick-in-cleanup").after("ready", Signal::TERM);
    let end = program.pause(LATER).after("stuck", Signal::INT).end();
    assert!(end.lines.is_empty(), "{:?}", end.lines);
    assert!(
        end.errors.starts_with("Stopped by a second signal"),
        "{}",
        end.errors
    );
    assert_died_of(&end, Signal::INT);
}

#[test]
fn a_second_signal_exits_while_the_main_thread_is_blocked() {
    let program = Program::start("block").after("ready", Signal::INT);
    let end = program.pause(LATER).signal(Signal::TERM).end();
    assert!(
        end.errors.contains("blocks the main thread"),
        "{}",
        end.errors
    );
    assert_died_of(&end, Signal::TERM);
}

#[test]
fn a_program_can_take_over_the_first_signal_to_drain() {
    let end = Program::start("drain").after("ready", Signal::TERM).end();
    assert_eq!(end.lines, ["draining", "drained", "root's cleanup"]);
    assert_eq!((end.status.code(), &*end.errors), (Some(0), ""));
}

#[test]
fn a_second_signal_ends_a_drain() {
    let program = Program::start("drain-for-ever").after("ready", Signal::TERM);
    let end = program
        .expect("draining")
        .pause(LATER)
        .signal(Signal::TERM)
        .end();
    assert!(end.lines.is_empty(), "{:?}", end.lines);
    assert_died_of(&end, Signal::TERM);
}

#[test]
fn dropping_the_shutdown_signal_gives_the_first_signal_back() {
    let end = Program::start("give-back")
        .after("ready", Signal::INT)
        .end();
    assert_eq!(end.lines, ["child's cleanup", "root's cleanup"]);
    assert_died_of(&end, Signal::INT);
}

#[test]
fn signals_within_half_a_second_are_one_request() {
    let program = Program::start("slow-cleanup").after("ready", Signal::INT);
    let end = (program
        .pause(ms(20))
        .signal(Signal::INT)
        .signal(Signal::HUP))
    .end();
    assert_eq!(end.lines, CLEANED_UP);
    assert_died_of(&end, Signal::INT);
}

#[test]
fn a_signal_that_was_ignored_at_the_start_stays_ignored() {
    let program = Program::under_bash(r#"trap '' INT HUP; exec "$0" serve"#);
    let program = program.after("ready", Signal::INT).signal(Signal::HUP);
    let end = program.pause(ms(100)).signal(Signal::TERM).end();
    assert_eq!(end.lines, CLEANED_UP);
    assert_died_of(&end, Signal::TERM);
}

#[test]
fn one_ctrl_c_stops_a_loop_in_a_shell() {
    let shell = Program::under_bash(r#"for how in serve succeed; do "$0" $how; done"#);
    let shell = shell.expect("ready");
    kill_process_group(Pid::from_child(&shell.child), Signal::INT).unwrap();
    assert_eq!(shell.end().lines, CLEANED_UP);
}

#[test]
fn a_second_signal_ends_a_program_that_is_stuck_on_standard_error() {
    let program = Program::start("flood").expect("ready").pause(LATER);
    let program = program.signal(Signal::TERM).pause(LATER);
    assert_died_of(&program.signal(Signal::TERM).end(), Signal::TERM);
}

#[test]
fn a_signal_waits_for_the_cleanup_of_a_launch() {
    let mut end = Program::start("launch").after("ready", Signal::TERM).end();
    // Separate trees have no order among them.
    end.lines.sort();
    assert_eq!(end.lines, CLEANED_UP);
    assert_died_of(&end, Signal::TERM);
}

#[test]
fn a_second_signal_does_not_wait_for_the_cleanup_of_a_launch() {
    let program = Program::start("launch-and-stick").after("ready", Signal::TERM);
    let end = program.pause(LATER).signal(Signal::INT).end();
    assert!(
        end.errors.contains("a launch that it dropped"),
        "{}",
        end.errors
    );
    assert_died_of(&end, Signal::INT);
}

#[test]
fn a_program_that_handles_sighup_itself_is_not_cancelled_by_it() {
    let end = Program::start("reload").after("ready", Signal::HUP).end();
    assert_eq!(end.lines, ["reloaded", "root's cleanup"]);
    assert!(end.status.success());
}

#[test]
fn signals_have_their_usual_effect_outside_main_and_shutdown_signal() {
    for behaviour in ["run", "after-main", "after-claim"] {
        let end = (Program::with_plain_main(behaviour).after("ready", Signal::TERM)).end();
        assert!(end.lines.is_empty(), "{behaviour}: {:?}", end.lines);
        assert_died_of(&end, Signal::TERM);
    }
}

#[test]
fn handlers_can_be_installed_again_after_main_has_returned() {
    let interrupt = |how| (Program::with_plain_main(how).after("ready", Signal::INT)).end();
    assert_eq!(interrupt("main-again").lines, ["cleanup"]);
    assert_eq!(interrupt("tokio-after-main").lines, ["tokio heard it"]);
}

#[test]
fn shutdown_signal_works_under_tokios_main() {
    let program = Program::with_plain_main("drain").after("ready", Signal::TERM);
    let end = program.after("draining", Signal::TERM).end();
    assert_eq!(end.lines, ["drained"]);
    assert!(end.status.success());
}

#[test]
fn a_second_signal_ends_a_drain_under_tokios_main() {
    let program = Program::with_plain_main("drain-for-ever").after("ready", Signal::TERM);
    let program = program.expect("draining").pause(LATER);
    assert_died_of(&program.signal(Signal::INT).end(), Signal::INT);
}

fn stopping(behaviour: &str) -> Program {
    Program::of(command(env!("CARGO_BIN_EXE_stopping")).arg(behaviour))
}

#[test]
fn the_newest_ctrl_c_future_takes_each_ctrl_c() {
    let program = stopping("commands").after("first", Signal::INT);
    let program = program.expect("second").pause(LATER).signal(Signal::INT);
    let program = program.expect("third").pause(LATER).signal(Signal::INT);
    // This is a first signal, so the cleanup runs.
    let end = program.end();
    assert_eq!(end.lines, ["root's cleanup"]);
    assert_died_of(&end, Signal::INT);
}

#[test]
fn no_process_resumes_once_the_handler_has_run() {
    for _ in 0..10 {
        let end = stopping("raise").end();
        assert_eq!(end.lines, ["root's cleanup"]);
        assert_died_of(&end, Signal::TERM);
    }
}

#[test]
fn a_signal_to_a_forked_child_kills_only_the_child() {
    let end = stopping("fork").end();
    assert_eq!(end.lines, ["the child ended with 15", "root's cleanup"]);
    assert_eq!(end.status.code(), Some(0));
}

#[test]
fn exit_within_counts_from_a_signal_or_the_end_of_the_body_and_names_what_is_open() {
    let drain = stopping("bounded-drain").after("draining", Signal::TERM);
    let programs = [
        (drain, "bounded scope"),
        (stopping("bounded-defer"), "bounded scope"),
        (stopping("bounded-launch"), "flush scope"),
    ];
    let in_time = stopping("bounded-in-time");
    for (program, open) in programs {
        let end = program.end();
        assert_eq!(end.status.code(), Some(1), "{}", end.errors);
        // On a loaded machine the tree may not reply in time.
        let is_named = end.errors.contains(open) || end.errors.contains("blocks the main thread");
        assert!(
            end.errors.contains("after a shutdown of 1s") && is_named,
            "{}",
            end.errors
        );
    }
    assert_eq!(in_time.end().status.code(), Some(0));
}
