//! tokio's sockets, timers and tasks inside a tree, and `run` inside tokio.

use std::panic::{AssertUnwindSafe, catch_unwind};

use shajara::prelude::*;
use shajara::{Runtime, run};
use shajara_tests::{Log, ms};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::hosts::*;

/// Uses a socket, a timer, a task and a blocking task.
#[routine]
fn use_tokio() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = TcpStream::connect(listener.local_addr()?).await?;
    let writer = tokio::spawn(async move {
        tokio::time::sleep(ms(1)).await;
        let word = tokio::task::spawn_blocking(|| "hello").await?;
        client.write_all(word.as_bytes()).await
    });
    let mut heard = String::new();
    let (mut server, _) = listener.accept().await?;
    server.read_to_string(&mut heard).await?;
    writer.await??;
    Ok(heard)
}

#[test]
fn tokio_works_in_run() {
    assert_eq!(run(use_tokio()).unwrap(), "hello");
}

#[shajara::test(real_clock)]
fn tokio_works_in_a_test_on_the_real_clock() -> Result<()> {
    assert_eq!(timeout!(PATIENCE, use_tokio())?, "hello");
    Ok(())
}

#[test]
fn tokio_works_in_parallel_under_run_and_under_a_launch() {
    #[routine]
    fn nested() -> Result<String> {
        Ok(parallel!(|| parallel!(use_tokio()))?)
    }
    assert_eq!(run(nested()).unwrap(), "hello");
    on_tokio(|| async { assert_eq!(shajara::launch(nested()).await.unwrap(), "hello") });
}

#[test]
fn tokio_works_in_background_cleanup_on_every_host() {
    #[routine]
    fn work(heard: tokio::sync::oneshot::Sender<String>) -> Result<()> {
        defer!(heard.send(call!(use_tokio())?)?);
        std::future::pending().await
    }
    on_every_host(|| async {
        let (sender, heard) = tokio::sync::oneshot::channel();
        drop(started(shajara::launch(work(sender))).await);
        assert_eq!(heard.await.unwrap(), "hello");
    });
}

#[test]
fn run_in_an_async_task_panics_and_names_launch() {
    on_tokio(|| async {
        let panic = catch_unwind(AssertUnwindSafe(|| run(use_tokio()))).unwrap_err();
        let message = panic.downcast_ref::<&str>().unwrap();
        assert!(message.contains("`shajara::launch("), "{message}");
        // The task's runtime is none the worse.
        tokio::time::sleep(ms(1)).await;
    });
}

#[test]
fn run_works_in_spawn_blocking() {
    on_tokio(|| async {
        let outcome = tokio::task::spawn_blocking(|| run(use_tokio())).await;
        assert_eq!(outcome.unwrap().unwrap(), "hello");
    });
}

#[test]
fn run_works_in_block_in_place() {
    let runtime = multi_thread(1);
    let task = runtime.spawn(async { tokio::task::block_in_place(|| run(use_tokio())) });
    assert_eq!(runtime.block_on(task).unwrap().unwrap(), "hello");
}

#[shajara::test]
fn run_works_in_blocking() -> Result<()> {
    assert_eq!(blocking!(|| run(use_tokio()))?, "hello");
    Ok(())
}

#[test]
fn run_ends_without_waiting_for_tokios_tasks() {
    #[routine]
    fn work() {
        tokio::spawn(std::future::pending::<()>());
        tokio::task::yield_now().await;
    }
    run(work()).unwrap();
}

#[shajara::test(io_wait = 1ms)]
fn a_virtual_timeout_over_a_foreign_wait_names_real_clock() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let errors = [
        timeout!(1s, listener.accept()).unwrap_err(),
        timeout!(1s, || all!(tokio::time::sleep(PATIENCE), || sleep!(2s))).unwrap_err(),
        branch!(|| timeout!(1s, listener.accept())).unwrap_err(),
        timeout!(1s, || parallel!(listener.accept())).unwrap_err(),
    ];
    for error in errors {
        assert!(error.find::<shajara::TimedOut>().is_some());
        for text in [error.to_string(), format!("{error:?}")] {
            assert!(text.contains("virtual clock"), "{text}");
            assert!(text.contains("real_clock"), "{text}");
        }
    }
    Ok(())
}

#[shajara::test]
fn a_virtual_timeout_over_shajaras_own_waits_gives_no_hint() {
    let (_sender, receiver): (_, shajara::Receiver<()>) = channel!(0);
    let errors = [
        timeout!(1s, "wait", || sleep!(2s)).unwrap_err(),
        timeout!(1s, "wait", timer!(2s)).unwrap_err(),
        timeout!(1s, "wait", receiver.recv()).unwrap_err(),
        timeout!(1s, "wait", || parallel!(|| sleep!(2s))).unwrap_err(),
        timeout!(1s, "wait", || parallel!(receiver.recv())).unwrap_err(),
    ];
    let texts = errors.map(|error| error.to_string());
    assert_eq!(texts, ["scope `wait` timed out"; 5]);
}

#[shajara::test(real_clock)]
fn a_real_timeout_over_a_foreign_wait_gives_no_hint() {
    let error = timeout!(1ms, "wait", tokio::time::sleep(PATIENCE)).unwrap_err();
    assert_eq!(error.to_string(), "scope `wait` timed out");
}

/// Rule 6.
#[test]
fn the_virtual_clock_does_not_jump_over_wakes_that_tokio_has_deferred() {
    #[routine]
    fn work(log: &Log) -> Result<()> {
        let start = now!();
        timeout!(1s, || {
            for _ in 0..100 {
                tokio::task::yield_now().await;
            }
            log.push("yielded");
            for _ in 0..1000 {
                tokio::task::coop::consume_budget().await;
            }
            log.push("spent");
        })?;
        assert_eq!(now!(), start);
        Ok(())
    }
    let log = Log::default();
    Runtime::new().virtual_clock().run(work(&log)).unwrap();
    assert_eq!(log.take(), ["yielded", "spent"]);
}

/// Rule 6. The tree of a run waits on a tokio timer only while tokio's clock is the real one.
#[test]
fn a_run_keeps_real_time_whatever_is_done_to_tokios_clock() {
    #[routine]
    fn nap() {
        let start = now!();
        sleep!(5ms);
        assert!((ms(5)..PATIENCE).contains(&(now!() - start)));
    }
    run(work!(|| {
        nap().await;
        tokio::time::pause();
        let paused_at = tokio::time::Instant::now();
        nap().await;
        assert_eq!(tokio::time::Instant::now(), paused_at);
        tokio::time::advance(PATIENCE).await;
        tokio::time::resume();
        nap().await;
    }))
    .unwrap();
}
