//! What the end of a `run`, and of a program, waits for (rule 23).
#![cfg(unix)]

use std::future::pending;
use std::io::read_to_string;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::{fs, thread};

use futures_lite::future::block_on;
use shajara::prelude::*;
use shajara::{launch, run};
use shajara_tests::{Log, ms};
use tempfile::tempdir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use crate::support::child::{End, Program};
use crate::support::hosts::*;

const EXITING: &str = env!("CARGO_BIN_EXE_exiting");
const MAINS: [&str; 4] = ["shajara", "run", "multi-thread", "current-thread"];
const WRITTEN: usize = 200_000;

fn end(main: &str, behaviour: &str) -> End {
    Program::of(command(EXITING).args([main, behaviour])).end()
}

fn writer(main: &str, behaviour: &str, file: &Path) -> Program {
    Program::of(command(EXITING).args([main, behaviour]).arg(file))
}

#[track_caller]
fn assert_clean(end: &End, lines: &[&str], case: &str) {
    assert_eq!((end.status.code(), &*end.errors), (Some(0), ""), "{case}");
    assert_eq!(end.lines, lines, "{case}");
}

#[test]
fn every_main_waits_for_the_cleanup_of_the_launches_that_are_left() {
    let behaviours = [
        "drop",
        "drop-and-linger",
        "drop-in-cleanup",
        "leave-in-task",
        "leave-in-scope",
        "forget",
    ];
    for (main, behaviour) in MAINS.iter().flat_map(|main| behaviours.map(|b| (main, b))) {
        let case = format!("{main} {behaviour}");
        assert_clean(&end(main, behaviour), &["released"], &case);
    }
    assert_clean(&end("no-runtime", "drop"), &["released"], "no runtime");
}

#[test]
fn an_awaited_write_reaches_the_file() {
    let directory = tempdir().unwrap();
    let file = directory.path().join("out");
    let mut cases = vec![("shajara", "write"), ("run", "write")];
    cases.extend(MAINS.map(|main| (main, "write-in-cleanup")));
    for (main, behaviour) in cases {
        for _ in 0..20 {
            assert_clean(&writer(main, behaviour, &file).end(), &[], main);
            let length = fs::read(&file).unwrap().len();
            assert_eq!(length, WRITTEN, "{main} {behaviour}");
            fs::remove_file(&file).unwrap();
        }
    }
}

#[test]
fn an_awaited_write_reaches_standard_output() {
    for main in ["shajara", "run"].repeat(30) {
        assert_clean(&end(main, "print"), &["printed"], main);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_end_waits_for_a_slow_write_and_not_for_a_read_of_standard_input() {
    let directory = tempdir().unwrap();
    let pipe = directory.path().join("pipe");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let program = writer("shajara", "read-and-write", &pipe);
    let reader = thread::spawn(move || {
        let pipe = fs::File::open(pipe).unwrap();
        thread::sleep(ms(1500));
        read_to_string(pipe).unwrap().len()
    });
    assert_clean(&program.end(), &[], "");
    assert_eq!(reader.join().unwrap(), WRITTEN);
}

#[cfg(target_os = "linux")]
#[test]
fn the_end_does_not_wait_for_a_read_on_a_thread_that_used_to_be_a_worker() {
    assert_clean(&end("shajara", "read-on-a-former-worker"), &[], "");
}

#[test]
fn the_end_waits_until_tokio_tasks_have_been_dropped() {
    for main in ["shajara", "run"] {
        assert_clean(&end(main, "slow-drop-in-task"), &["dropped"], main);
    }
}

#[test]
fn exit_in_a_routine_a_cleanup_or_the_hook_ends_the_program_at_once() {
    for main in MAINS {
        for behaviour in ["exit-in-routine", "exit-in-cleanup", "exit-in-hook"] {
            let status = end(main, behaviour).status;
            assert_eq!(status.code(), Some(7), "{main} {behaviour}");
        }
    }
}

#[test]
fn exit_in_a_cleanup_that_the_end_already_waits_for_is_no_deadlock() {
    // Under tokio's `main`, the second `exit` never returns, so its tree stalls.
    let start = |main| Program::of(command(EXITING).args([main, "exit-in-late-cleanup"]));
    for program in MAINS.map(start) {
        assert_eq!(program.end().status.code(), Some(0));
    }
}

#[test]
fn every_main_cancels_started_routines_last_and_newest_first() {
    for main in MAINS {
        let lines = ["released", "newer", "older"];
        assert_clean(&end(main, "leave-daemons"), &lines, main);
    }
}

#[test]
fn shajaras_exit_waits_for_other_launches_even_inside_a_routine() {
    for main in MAINS {
        let end = end(main, "shajara-exit");
        assert_eq!((end.status.code(), &*end.errors), (Some(7), ""), "{main}");
        assert_eq!(end.lines, ["released"], "{main}");
    }
}

#[test]
fn the_wait_at_exit_gives_up_on_a_stalled_tree_and_not_on_one_with_a_timer() {
    let end = end("current-thread", "stall");
    assert_eq!(end.lines, ["released"]);
    assert!(
        end.errors.contains("has stalled") && end.errors.contains("cleans_up scope"),
        "{}",
        end.errors
    );
}

#[test]
fn cleanup_finishes_when_the_system_refuses_every_thread() {
    for main in ["run", "current-thread", "no-runtime"] {
        let mut command = command(EXITING);
        // No system has room for such a stack.
        command.env("RUST_MIN_STACK", (usize::MAX / 4).to_string());
        let end = Program::of(command.args([main, "no-threads"])).end();
        assert_clean(&end, &["by cancel", "cancelled", "by the end"], main);
    }
}

#[test]
fn a_refused_thread_fails_the_scope_that_needed_it() {
    let mut command = command(env!("CARGO_BIN_EXE_threadless"));
    command.env("RUST_MIN_STACK", (usize::MAX / 4).to_string());
    let refused = |name| format!("cannot start the thread `shajara-{name}`");
    let mut expected = vec!["cleaned up".to_owned()];
    expected.extend(["timer", "timer", "parallel", "blocking"].map(refused));
    let end = Program::of(&mut command).end();
    assert_eq!(
        (end.lines, end.status.code()),
        (expected, Some(0)),
        "{}",
        end.errors
    );
}

#[shajara::test(real_clock)]
fn the_sockets_of_a_run_work_until_its_dropped_launches_have_ended() -> Result<()> {
    #[routine]
    fn talk(mut stream: TcpStream, log: Log) -> Result<()> {
        defer!({
            stream.write_u8(1).await?;
            log.push(format!("answer {}", stream.read_u8().await?));
        });
        pending().await
    }
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").await?, Log::default());
    let address = listener.local_addr()?;
    daemon!(move || -> Result<()> {
        let (mut peer, _) = listener.accept().await?;
        let question = peer.read_u8().await?;
        sleep!(20ms);
        Ok(peer.write_u8(question + 1).await?)
    });
    let answers = log.clone();
    let client = work!(move || -> Result<()> {
        let stream = TcpStream::connect(address).await?;
        drop(started(launch(talk(stream, answers))).await);
        Ok(())
    });
    timeout!(PATIENCE, || blocking!(abandon, move || run(client)))?;
    assert_eq!(log.take(), ["answer 2"]);
    Ok(())
}

#[test]
fn a_run_waits_for_its_own_launches_on_any_thread_and_for_no_others() {
    #[routine]
    fn slow(log: Log, name: &'static str) {
        defer!({
            sleep!(30ms);
            log.push(name);
        });
        pending::<()>().await;
    }
    let (release, released) = oneshot::channel::<()>();
    drop(block_on(started(launch(work!(move || {
        defer!(_ = released.await);
        pending::<()>().await;
    })))));

    let (done, outcome) = mpsc::channel();
    thread::spawn(move || {
        let log = Log::default();
        let abandon = async |name| drop(started(launch(slow(log.clone(), name))).await);
        let (task, far) = (log.clone(), log.clone());
        let program = work!(|| -> Result<()> {
            abandon("root").await;
            blocking!(|| drop(block_on(started(launch(slow(far, "thread"))))))?;
            tokio::spawn(started(launch(slow(task, "task"))).await);
            Ok(())
        });
        run(program).unwrap();
        done.send(log.take())
    });
    let mut cleaned = outcome.recv_timeout(PATIENCE).unwrap();
    cleaned.sort();
    assert_eq!(cleaned, ["root", "task", "thread"]);
    release.send(()).unwrap();
}

/// The example of `docs/threads.md`.
#[test]
fn a_line_that_is_typed_after_a_timeout_goes_to_the_next_read() {
    use std::io::Write;

    let program = Program::of(&mut command(env!("CARGO_BIN_EXE_prompt")));
    let mut program = program.expect("still waiting");
    let mut input = program.child.stdin.take().unwrap();
    input.write_all(b"one\ntwo\nquit\n").unwrap();
    let mut end = program.end();
    end.lines.retain(|line| line != "still waiting");
    assert_clean(&end, &["read one", "read two"], "");
}
