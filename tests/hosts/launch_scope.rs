//! The public `Scope`, which owns launches (rule 23).

use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use futures_lite::future::block_on;
use shajara::Scope;
use shajara::prelude::*;
use shajara_tests::{Log, alone, fail, messages};
use tokio::sync::oneshot;

use crate::support::hosts::*;

#[routine]
fn request(log: Log, name: &'static str) {
    defer!({
        sleep!(1ms);
        log.push(name);
    });
    pending::<()>().await;
}

#[routine]
fn fails_in_cleanup(why: &'static str) -> Result<()> {
    defer!({
        sleep!(1ms);
        fail(why)?;
    });
    pending().await
}

#[routine]
fn fails_after(released: oneshot::Receiver<()>, why: &'static str) -> Result<()> {
    defer!({
        released.await?;
        fail(why)?;
    });
    pending().await
}

#[test]
fn cancel_waits_for_every_launch_whether_or_not_it_is_polled() {
    on_every_host(|| async {
        let (scope, log) = (Scope::new(), Log::default());
        let unpolled = scope.launch(request(log.clone(), "never started"));
        let held = started(scope.launch(request(log.clone(), "held"))).await;
        drop(started(scope.launch(request(log.clone(), "dropped"))).await);
        std::mem::forget(started(scope.launch(request(log.clone(), "leaked"))).await);
        scope.cancel().await.unwrap();
        // Separate trees have no order among them.
        let mut cleaned = log.take();
        cleaned.sort();
        assert_eq!(cleaned, ["dropped", "held", "leaked"]);
        assert!(held.await.unwrap_err().is_canceled());
        assert!(unpolled.await.unwrap_err().is_canceled());
    });
}

#[test]
fn a_task_that_awaits_a_launch_hears_of_the_cancellation_after_the_cleanup() {
    on_tokio(|| async {
        let (scope, log) = (Scope::new(), Log::default());
        let launch = started(scope.launch(request(log.clone(), "cleanup"))).await;
        let task = tokio::spawn(async move { (launch.await, log.take()) });
        tokio::task::yield_now().await;
        scope.cancel().await.unwrap();
        let (outcome, events) = task.await.unwrap();
        assert!(outcome.unwrap_err().is_canceled());
        assert_eq!(events, ["cleanup"]);
    });
}

#[test]
fn a_launch_after_cancel_runs_nothing_and_ends_cancelled() {
    on_every_host(|| async {
        let (scope, log) = (Scope::new(), Log::default());
        scope.cancel().await.unwrap();
        let late = scope.launch(request(log.clone(), "cleanup")).await;
        assert!(late.unwrap_err().is_canceled());
        scope.cancel().await.unwrap();
        assert!(log.take().is_empty());
    });
}

#[test]
fn one_launch_fails_alone() {
    #[routine]
    fn answer(question: oneshot::Receiver<u32>) -> Result<u32> {
        Ok(question.await? + 1)
    }
    on_every_host(|| async {
        let scope = Scope::new();
        let (ask, question) = oneshot::channel();
        let good = started(scope.launch(answer(question))).await;
        let unasked = oneshot::channel().1;
        let bad = scope.launch(answer(unasked)).await.unwrap_err();
        assert!(bad.find::<oneshot::error::RecvError>().is_some());
        ask.send(41).unwrap();
        assert_eq!(good.await.unwrap(), 42);
        scope.cancel().await.unwrap();
    });
}

#[test]
fn cancel_gives_the_failures_that_no_future_is_left_to_give() {
    on_every_host(|| async {
        let scope = Scope::new();
        let held = started(scope.launch(fails_in_cleanup("held"))).await;
        let (release, released) = oneshot::channel();
        drop(started(scope.launch(fails_after(released, "dropped"))).await);
        let canceled = scope.cancel();
        release.send(()).unwrap();
        assert_eq!(messages(&canceled.await.unwrap_err()), ["dropped"]);
        assert_eq!(messages(&held.await.unwrap_err()), ["held"]);
    });
}

#[test]
fn a_failure_that_is_dropped_unread_after_cancel_reaches_the_hook() {
    alone(|| {
        let (reports, scope) = (reports(), Scope::new());
        let held = block_on(started(scope.launch(fails_in_cleanup("unread"))));
        block_on(scope.cancel()).unwrap();
        drop(held);
        assert_eq!(reports.try_recv().unwrap(), ["unread"]);
    });
}

#[test]
fn dropping_the_scope_cancels_its_launches_and_reports_to_the_hook() {
    alone(|| {
        let (reports, scope, log) = (reports(), Scope::new(), Log::default());
        let held = block_on(started(scope.launch(request(log.clone(), "cleanup"))));
        drop(block_on(started(scope.launch(fails_in_cleanup("dropped")))));
        drop(scope);
        assert!(block_on(held).unwrap_err().is_canceled());
        assert_eq!(log.take(), ["cleanup"]);
        assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), ["dropped"]);
    });
}

#[test]
fn cancel_finishes_after_the_runtime_of_its_launches_has_gone() {
    for runtime in [current_thread(), multi_thread(2)] {
        let (scope, log) = (Scope::new(), Log::default());
        let launch = || runtime.block_on(started(scope.launch(request(log.clone(), "cleanup"))));
        let held = launch();
        runtime.spawn(launch());
        drop(runtime);
        block_on(scope.cancel()).unwrap();
        assert_eq!(log.take(), ["cleanup", "cleanup"]);
        assert!(block_on(held).unwrap_err().is_canceled());
    }
}

#[test]
fn a_launch_can_cancel_its_own_scope() {
    #[routine]
    fn quit(scope: Scope, log: Log) {
        defer!(log.push("cleanup"));
        let _ = scope.cancel().await;
        log.push("unreachable");
    }
    on_every_host(|| async {
        let (scope, log) = (Scope::new(), Log::default());
        let outcome = scope.launch(quit(scope.clone(), log.clone())).await;
        assert!(outcome.unwrap_err().is_canceled());
        scope.cancel().await.unwrap();
        assert_eq!(log.take(), ["cleanup"]);
    });
}

#[test]
fn cancel_races_with_launches_that_start_end_and_are_aborted() {
    #[routine]
    fn hold(open: Arc<AtomicUsize>, began: mpsc::Sender<()>, turns: usize) {
        open.fetch_add(1, SeqCst);
        defer!({
            tokio::task::yield_now().await;
            open.fetch_sub(1, SeqCst);
        });
        let _ = began.send(());
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
    }
    let runtime = multi_thread(2);
    for _ in 0..50 {
        let (scope, open, (began, beginnings)) = (Scope::new(), Arc::default(), mpsc::channel());
        let launch = |turns| scope.launch(hold(Arc::clone(&open), began.clone(), turns));
        let tasks: Vec<_> = (0..30).map(|turns| runtime.spawn(launch(turns))).collect();
        beginnings.recv_timeout(PATIENCE).unwrap();
        tasks.iter().step_by(3).for_each(|task| task.abort());
        runtime.block_on(scope.cancel()).unwrap();
        assert_eq!(open.load(SeqCst), 0);
        for task in tasks {
            if let Ok(Err(error)) = runtime.block_on(task) {
                assert!(error.is_canceled(), "{error:?}");
            }
        }
    }
}

/// A thread uses the tree of an ended launch again, and nothing of that launch may show in it.
#[test]
fn a_cancelled_launch_does_not_set_the_signal_of_the_next() {
    let scope = Scope::new();
    block_on(scope.cancel()).unwrap();
    let refused = block_on(scope.launch(work!(|| ())));
    assert!(refused.unwrap_err().is_canceled());

    let next = shajara::launch(work!(|| Ok(cancel_signal!().is_set())));
    assert!(!block_on(next).unwrap());
}

#[test]
fn the_failure_of_a_dropped_launch_reaches_the_hook_at_once() {
    alone(|| {
        let (reports, scope) = (reports(), Scope::new());
        drop(block_on(started(scope.launch(fails_in_cleanup("gone")))));
        assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), ["gone"]);
        block_on(scope.cancel()).unwrap();
    });
}

#[test]
fn the_failures_that_a_dropped_cancel_was_to_give_reach_the_hook() {
    alone(|| {
        let (reports, scope) = (reports(), Scope::new());
        let (release, released) = oneshot::channel();
        drop(block_on(started(
            scope.launch(fails_after(released, "kept")),
        )));
        let canceled = scope.cancel();
        release.send(()).unwrap();
        let start = std::time::Instant::now();
        while format!("{scope:?}").contains("launches: 1") {
            assert!(start.elapsed() < PATIENCE);
            assert!(reports.try_recv().is_err());
            std::thread::yield_now();
        }
        drop(canceled);
        assert_eq!(reports.try_recv().unwrap(), ["kept"]);
    });
}

#[test]
fn a_snapshot_does_not_wait_for_ever_for_a_launch_that_blocks_its_thread() {
    #[routine]
    fn hog(began: mpsc::Sender<()>, release: mpsc::Receiver<()>) -> Result<()> {
        began.send(())?;
        Ok(release.recv()?)
    }
    let (scope, (began, beginning), (release, released)) =
        (Scope::new(), mpsc::channel(), mpsc::channel());
    let launch = scope.launch(hog(began, released));
    let host = std::thread::spawn(|| block_on(launch));
    beginning.recv().unwrap();
    assert_eq!(
        scope.snapshot().to_string(),
        "launches scope\n└─ hog scope (its thread is busy, or blocked in a process)"
    );
    release.send(()).unwrap();
    host.join().unwrap().unwrap();
}
