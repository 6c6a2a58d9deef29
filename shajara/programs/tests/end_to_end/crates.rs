//! reqwest and sqlx work wherever a routine runs, with no set-up.

use axum::Router;
use axum::routing::get;
use futures_util::FutureExt;
use shajara::prelude::*;
use sqlx::SqlitePool;

use crate::support::*;

/// Fetches a word from a server of its own, and passes it through a database.
#[routine]
fn round_trip() -> Result<String> {
    let url = serve(Router::new().route("/", get(async || "hello"))).await?;
    let word = client().get(url).send().await?.text().await?;
    let database = SqlitePool::connect("sqlite::memory:").await?;
    defer!(database.close().await);
    Ok(sqlx::query_scalar("SELECT upper(?)")
        .bind(word)
        .fetch_one(&database)
        .await?)
}

#[test]
fn they_work_in_run() {
    assert_eq!(shajara::run(round_trip()).unwrap(), "HELLO");
}

#[shajara::test(real_clock)]
fn they_work_in_a_test_and_in_parallel() -> Result<()> {
    assert_eq!(branch!(round_trip())?, "HELLO");
    assert_eq!(parallel!(round_trip())?, "HELLO");
    Ok(())
}

/// Rule 23.
#[test]
fn they_work_in_background_cleanup_with_no_runtime_of_the_programs() {
    #[routine]
    fn work(result: std::sync::mpsc::Sender<String>) -> Result<()> {
        defer!(result.send(branch!(round_trip())?)?);
        std::future::pending().await
    }
    let (sender, result) = std::sync::mpsc::channel();
    assert!(shajara::launch(work(sender)).now_or_never().is_none());
    assert_eq!(result.recv_timeout(PATIENCE).unwrap(), "HELLO");
}
