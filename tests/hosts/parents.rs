//! A launch inherits from the process that first polls it, or else from where it was made (rule 38).

use std::future::pending;

use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara::{GraceExpired, Policy, Runtime, Scope, launch};
use shajara_tests::{Log, Timeline, ms};

use crate::support::hosts::*;

static USER: ContextKey<&str> = ContextKey::new("user");

/// Waits to be cancelled, and takes a second to clean up.
#[routine]
async fn handler(log: Timeline) {
    defer!({
        sleep!(1s);
        log.push(now!(), "handler");
    });
    pending::<()>().await;
}

#[shajara::test]
fn it_inherits_the_context_the_deadline_the_clock_and_the_path() -> Result<()> {
    #[routine]
    async fn inner() -> (Option<&'static str>, Option<std::time::Instant>, String) {
        sleep!(1min);
        (lookup!(USER), deadline!(), here!().scope_path())
    }
    let (start, root) = (now!(), here!().scope_path());
    bind!(USER, "ada");
    let seen = timeout!(2min, "outer", async { inner().await })?;
    assert_eq!(
        seen,
        (
            Some("ada"),
            Some(start + ms(120_000)),
            format!("{root}/outer/inner")
        )
    );
    assert_eq!(now!() - start, ms(60_000));
    Ok(())
}

#[shajara::test]
fn cleanup_runs_innermost_first_through_any_number_of_launches() {
    #[routine]
    async fn middleware(log: Timeline, next: impl Future<Output = ()> + Send + 'static) {
        defer!(log.push(now!(), "middleware"));
        next.await;
    }
    let log = Timeline::new(now!());
    let outcome = timeout!(1s, || {
        defer!(log.push(now!(), "caller"));
        launched(middleware(log.clone(), handler(log.clone()))).await;
    });
    assert!(outcome.unwrap_err().is_timeout());
    assert_eq!(
        log.take(),
        ["2000ms handler", "2000ms middleware", "2000ms caller"]
    );
}

#[shajara::test]
fn a_process_with_no_defer_does_not_end_before_the_launch_that_it_dropped() -> Result<()> {
    let log = Timeline::new(now!());
    let process = spawn!(launched(handler(log.clone())));
    cede!();
    process.cancel();
    assert!(process.await.is_err());
    log.push(now!(), "cancelled");
    // Work that has its value is not cut short by a timeout.
    let value = timeout!(1ms, || poll_once(handler(log.clone())).await.is_none())?;
    log.push(now!(), value);
    assert_eq!(
        log.take(),
        [
            "1000ms handler",
            "1000ms cancelled",
            "2000ms handler",
            "2000ms true"
        ]
    );
    Ok(())
}

#[shajara::test]
fn the_process_that_drops_it_waits_too() {
    let log = Timeline::new(now!());
    let mut future = Box::pin(handler(log.clone()));
    poll_once(&mut future).await;
    assert!(timeout!(1s, future).unwrap_err().is_timeout());
    assert_eq!(log.take(), ["2000ms handler"]);
}

#[shajara::test]
fn a_launch_or_a_stream_that_a_process_only_borrowed_goes_on_without_it() -> Result<()> {
    let mut nap = launch(work!(|| {
        sleep!(5s);
        Ok(deadline!())
    }));
    assert!(timeout!(1s, &mut nap).unwrap_err().is_timeout());
    assert_eq!(nap.await?, None);

    let mut ticks = flow!(|| {
        for tick in 0..3 {
            sleep!(2s);
            emit!(tick);
        }
    })
    .into_stream();
    let mut seen = Vec::new();
    while seen.len() < 3 {
        seen.extend(
            timeout!(1500ms, || ticks.next().await.transpose())
                .ok()
                .flatten(),
        );
    }
    assert_eq!(seen, [0, 1, 2]);
    Ok(())
}

#[shajara::test]
fn a_launch_that_is_held_but_not_polled_does_not_stop_the_virtual_clock() -> Result<()> {
    let (start, held) = (now!(), started(launch(work!(|| sleep!(1s)))).await);
    sleep!(5s);
    held.await?;
    assert_eq!(now!() - start, ms(5000));
    Ok(())
}

#[shajara::test]
fn a_grace_period_bounds_the_wait_for_a_dropped_launch() {
    #[routine]
    async fn stuck_handler() {
        defer!(pending::<()>().await);
        pending::<()>().await;
    }
    let (start, _reports) = (now!(), shajara_tests::Reports::about("stuck_handler"));
    let outcome = autonomy!(Policy::new().grace(2s), || timeout!(
        1s,
        launched(stuck_handler())
    ));
    assert!(outcome.unwrap_err().find::<GraceExpired>().is_some());
    assert_eq!(now!() - start, ms(3000));
}

#[test]
fn it_shows_under_its_process_in_snapshots_and_recordings() {
    #[routine]
    async fn child() {
        sleep!(1s);
    }
    #[routine]
    fn root() -> Result<String> {
        spawn!(|| branch!("caller", launched(child())));
        sleep!(1ms);
        let snapshot = snapshot!();
        Ok(Vec::from_iter(snapshot.scopes().iter().map(|scope| scope.name())).join(" "))
    }
    let (names, recording) = Runtime::new().virtual_clock().record(root());
    assert_eq!(names.unwrap(), "root caller child");
    assert_eq!(
        recording.tree().to_string(),
        "root scope\n└─ caller scope\n   └─ child scope"
    );
}

#[shajara::test]
fn with_no_parent_it_inherits_what_was_in_force_where_it_was_made() -> Result<()> {
    #[routine]
    fn job(log: Log) {
        sleep!(1min);
        log.push(format!("{:?} {}", lookup!(USER), deadline!().is_some()));
    }
    let log = Log::default();
    let scope = timeout!(60min, || {
        bind!(USER, "ada");
        let scope = Scope::new();
        bind!(USER, "grace");
        tokio::spawn(scope.launch(job(log.clone()))).await??;
        scope.launch(job(log.clone())).await?;
        Ok(scope)
    })?;
    scope.spawn(job(log.clone()));
    scope.drain(ms(120_000)).await?;
    assert_eq!(
        log.take(),
        [
            r#"Some("grace") false"#,
            r#"Some("grace") true"#,
            "None false"
        ]
    );
    Ok(())
}
