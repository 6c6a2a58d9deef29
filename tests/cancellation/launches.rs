//! A process that is stopped while plain async code under it holds a launch (rule 38).

use std::future::pending;
use std::sync::Arc;

use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara_tests::{Local, Log, Reports, ending, fail, messages};
use tokio::sync::Semaphore;

use crate::support::hosts::launched;

#[routine]
async fn handler(log: Log) -> Result<()> {
    defer!({
        sleep!(1s);
        log.push("rolled back");
        fail("no rollback")?;
    });
    pending().await
}

async fn middleware(log: Log) -> Result<()> {
    handler(log).await
}

#[shajara::test]
fn its_locals_outlast_the_launchs_cleanup_whose_failure_is_its_own() {
    let log = Log::default();
    let outcome = timeout!(1s, || {
        defer!(log.push("deferred"));
        let _lock = Local(&log, "unlocked");
        middleware(log.clone()).await
    });
    assert_eq!(log.take(), ["rolled back", "unlocked", "deferred"]);
    assert_eq!(ending(&outcome), "failed: no rollback");
}

#[shajara::test]
fn retry_sees_the_failed_cleanup_of_a_future_that_is_the_work_or_is_under_select() {
    let log = Log::default();
    let as_work = retry!([1s], || timeout!(1s, middleware(log.clone())));
    assert_eq!(ending(&as_work), "failed: no rollback");
    let selected = retry!([1s], || timeout!(1s, || tokio::select! {
        result = middleware(log.clone()) => result,
    }));
    assert_eq!(ending(&selected), "failed: no rollback");
    assert_eq!(log.take(), ["rolled back"; 2]);
}

#[shajara::test]
fn the_err_that_a_dropped_launch_was_returning_is_the_processs_too() {
    #[routine]
    async fn declined() -> Result<()> {
        defer!(sleep!(2s));
        Ok(fail("declined")?)
    }
    assert_eq!(
        ending(&timeout!(1s, launched(declined()))),
        "failed: declined"
    );
}

#[shajara::test]
fn a_defer_waits_only_for_the_launches_dropped_after_it_was_reached() {
    #[routine]
    async fn lookup(pool: Arc<Semaphore>, log: Log) {
        defer!({
            drop(pool.acquire().await);
            log.push("cleaned up");
        });
        pending::<()>().await;
    }
    let (pool, log) = (Arc::new(Semaphore::new(1)), Log::default());
    let outcome = timeout!(1min, || -> Result<()> {
        let connection = pool.acquire().await?;
        defer!(log.push("outer"));
        poll_once(lookup(pool.clone(), log.clone())).await;
        defer!({
            log.push("inner");
            drop(connection);
        });
        Ok(())
    });
    assert_eq!(ending(&outcome), "ok");
    assert_eq!(log.take(), ["inner", "cleaned up", "outer"]);
}

#[shajara::test]
fn a_panic_surfaces_once_and_the_other_failures_are_reported() {
    #[routine]
    async fn crashing_handler() -> Result<()> {
        defer!(fail("no rollback")?);
        panic!("out of range");
    }
    let reports = Reports::about("crashing_handler");
    let error = branch!(launched(crashing_handler())).unwrap_err();
    assert_eq!(messages(&error), ["panicked: out of range"]);
    assert_eq!(reports.take(), ["no rollback"]);
}
