//! What libraries build on: `start`, a launch's `cancel`, handles that no scope owns, and `draining`.

use std::future::pending;

use futures_lite::StreamExt;
use futures_lite::future::{block_on, poll_once};
use shajara::prelude::*;
use shajara::{Launch, Runtime, Scope, launch, start};
use shajara_tests::{Log, Reports, Timeline, fail, messages};

use crate::support::hosts::*;

#[routine]
fn worker(log: Timeline, name: &'static str) {
    defer!({
        sleep!(1s);
        log.push(now!(), name);
    });
    pending::<()>().await;
}

#[test]
fn a_started_routine_runs_unpolled_and_gives_its_result() {
    on_every_host(|| async {
        let (done, is_done) = shajara::promise();
        let finished = start(work!(move || Ok(done.settle(()))));
        is_done.await.unwrap();
        assert!(finished.await.unwrap());
        let error = start(work!(|| fail("refused"))).await.unwrap_err();
        assert_eq!(fault_of(&error), Some("refused"));
    });
}

#[shajara::test]
fn it_outlives_its_starter_and_inherits_only_the_clock() -> Result<()> {
    static USER: ContextKey<&str> = ContextKey::new("user");
    bind!(USER, "ada");
    let view = work!(|| {
        sleep!(60min);
        Ok((lookup!(USER), deadline!()))
    });
    let [handle] = timeout!(1s, || [start(view)])?;
    assert_eq!(handle.await?, (None, None));
    Ok(())
}

#[shajara::test]
fn dropping_the_handle_cancels_it_and_reports_a_failure_that_nobody_took() -> Result<()> {
    let (log, reports) = (Timeline::new(now!()), Reports::about("untaken"));
    let failed = start(work!("untaken", || fail("early")));
    branch!(|| drop(start(worker(log.clone(), "dropped"))))?;
    assert_eq!(log.take(), ["1000ms dropped"]);
    drop(failed);
    assert_eq!(reports.take(), ["early"]);
    Ok(())
}

#[shajara::test]
fn cancel_waits_and_gives_the_value_the_failure_or_nothing() -> Result<()> {
    let (log, jobs) = (Timeline::new(now!()), Scope::new());
    let (finished, failed) = (jobs.start(work!(|| Ok(7))), start(work!(|| fail("broken"))));
    assert_eq!(start(worker(log.clone(), "started")).cancel().await?, None);
    let polled = started(launch(worker(log.clone(), "polled"))).await;
    assert_eq!(polled.cancel().await?, None);
    assert_eq!(
        launch(worker(log.clone(), "unpolled")).cancel().await?,
        None
    );
    let mut local = shajara::launch_local(worker(log.clone(), "local"));
    poll_once(&mut local).await;
    assert_eq!(local.cancel().await?, None);
    assert_eq!(
        log.take(),
        ["1000ms started", "2000ms polled", "3000ms local"]
    );
    assert_eq!(finished.cancel().await?, Some(7));
    assert_eq!(messages(&failed.cancel().await.unwrap_err()), ["broken"]);
    Ok(())
}

#[shajara::test]
fn a_routine_that_cancels_its_own_handle_does_not_wait_for_itself() -> Result<()> {
    let ((give, own), (done, is_done)) = (shajara::promise::<Launch<()>>(), shajara::promise());
    give.settle(start(work!(move || -> Result<()> {
        let own = own.await?;
        defer!(_ = done.settle(own.cancel().await?));
        Ok(())
    })));
    assert_eq!(is_done.await?, None);
    Ok(())
}

#[test]
fn the_end_of_a_run_cancels_them_after_the_other_launches_newest_first() {
    let (jobs, mut handles) = (Scope::new(), Vec::new());
    let program = work!(|| {
        let log = Timeline::new(now!());
        handles.push(start(worker(log.clone(), "older")));
        jobs.spawn(worker(log.clone(), "job"));
        handles.push(start(worker(log.clone(), "newer")));
        Ok(log)
    });
    let log = Runtime::new().virtual_clock().run(program).unwrap();
    assert_eq!(log.take(), ["1000ms job", "2000ms newer", "3000ms older"]);
    let error = block_on(handles.remove(0).cancel()).unwrap_err();
    assert!(error.to_string().contains("its run has ended"), "{error}");
}

#[shajara::test]
fn handles_from_the_plain_functions_are_never_revoked() -> Result<()> {
    let made = || {
        (
            shajara::channel(0),
            shajara::unbounded(),
            shajara::promise(),
        )
    };
    let ((sender, receiver), (queue, queued), (settle, promise)) = branch!(|| made())?;
    queue.try_send(1)?;
    settle.settle(2);
    let (_, received) = all!(sender.send(3), receiver.recv())?;
    assert_eq!((queued.recv().await?, promise.await?, received), (1, 2, 3));
    Ok(())
}

#[shajara::test]
fn a_stream_that_stops_reading_an_unowned_channel_strands_no_value() -> Result<()> {
    let (sender, mut idle) = shajara::unbounded();
    let other = idle.clone();
    assert!(poll_once(idle.next()).await.is_none());
    let (received, ()) = all!(other.recv(), || {
        sleep!(1s);
        sender.try_send("value")
    })?;
    assert_eq!(received, "value");
    Ok(())
}

#[shajara::test]
fn draining_is_ready_once_a_drain_a_cancel_or_the_drop_of_the_scope_has_begun() {
    let ways: [fn(Scope); 3] = [
        |scope| drop(scope.drain(PATIENCE)),
        |scope| drop(scope.cancel()),
        drop,
    ];
    for (way, keeps_scope) in ways.into_iter().zip([true, true, false]) {
        let (scope, log) = (Scope::new(), Log::default());
        let (mut draining, _kept) = (scope.draining(), keeps_scope.then(|| scope.clone()));
        log.push(format!("{:?}", poll_once(&mut draining).await));
        way(scope);
        log.push(format!("{:?}", poll_once(&mut draining).await));
        assert_eq!(log.take(), ["None", "Some(())"]);
    }
}
