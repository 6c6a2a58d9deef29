//! Signals and exit statuses, with real programs and real signals.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Lines, read_to_string};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};

struct Program {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

/// What a program printed after the lines that were expected, and how it ended.
struct End {
    lines: Vec<String>,
    errors: String,
    status: ExitStatus,
}

impl Program {
    fn start(behaviour: &str) -> Self {
        Self::of(Command::new(env!("CARGO_BIN_EXE_signalled")).arg(behaviour))
    }

    fn of(command: &mut Command) -> Self {
        let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines }
    }

    /// Sends `signal` once the program has printed `line`.
    fn after(mut self, line: &str, signal: Signal) -> Self {
        assert_eq!(self.lines.next().unwrap().unwrap(), line);
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    fn end(mut self) -> End {
        End {
            lines: self.lines.by_ref().map(Result::unwrap).collect(),
            errors: read_to_string(self.child.stderr.take().unwrap()).unwrap(),
            status: self.child.wait().unwrap(),
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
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
            "Error: scope `main` failed: panicked: bang\n    in scope `main` at ",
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
fn a_signal_cancels_the_root_and_waits_for_cleanup() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let end = Program::start("serve").after("ready", signal).end();
        assert_eq!(end.lines, ["child's cleanup", "root's cleanup"]);
        assert_eq!((end.status.code(), &*end.errors), (Some(status), ""));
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
    let end = program.after("stuck", Signal::INT).end();
    assert!(end.lines.is_empty(), "{:?}", end.lines);
    assert!(
        end.errors.starts_with("Stopped by a second signal"),
        "{}",
        end.errors
    );
    assert_eq!(end.status.code(), Some(130));
}

#[test]
fn a_second_signal_exits_while_the_main_thread_is_blocked() {
    // Two of one kind could merge into one.
    let program = Program::start("block").after("ready", Signal::INT);
    kill_process(Pid::from_child(&program.child), Signal::TERM).unwrap();
    let end = program.end();
    assert!(
        end.errors.contains("blocks the main thread"),
        "{}",
        end.errors
    );
    assert!(
        matches!(end.status.code(), Some(130 | 143)),
        "{}",
        end.status
    );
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
    let end = program.after("draining", Signal::TERM).end();
    assert!(end.lines.is_empty(), "{:?}", end.lines);
    assert_eq!(end.status.code(), Some(143));
}

#[test]
fn dropping_the_shutdown_signal_gives_the_first_signal_back() {
    let end = Program::start("give-back")
        .after("ready", Signal::INT)
        .end();
    assert_eq!(end.lines, ["child's cleanup", "root's cleanup"]);
    assert_eq!(end.status.code(), Some(130));
}

#[test]
fn plain_run_touches_no_signals() {
    let program = Program::of(&mut Command::new(env!("CARGO_BIN_EXE_unsignalled")));
    let end = program.after("ready", Signal::TERM).end();
    assert!(end.lines.is_empty(), "{:?}", end.lines);
    assert_eq!(end.status.signal(), Some(Signal::TERM.as_raw()));
}
