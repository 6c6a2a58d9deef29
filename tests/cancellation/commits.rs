//! Cleanup is told `Done` only if the work's result still counts (rule 34).

use std::convert::Infallible;
use std::num::NonZero;

use shajara::prelude::*;
use shajara::{Exit, Runtime};
use shajara_tests::{Fault, Log, ending, fail, refuse};

use crate::support::hosts::launched;

/// Does 5 s of work that no cancellation stops, and logs how its block ended.
#[routine]
fn transaction(log: &Log) -> Result<()> {
    defer!(|exit| log.push(format!("{exit:?}")));
    Ok(shield!(|| sleep!(5s))?)
}

#[routine]
async fn async_transaction(log: Log) -> Result<()> {
    transaction(&log).await
}

#[shajara::test]
fn a_process_that_a_failure_has_cancelled_is_not_told_done_and_stops() {
    let log = Log::default();
    let outcome = branch!(|| {
        daemon!(refuse(1000, "lease lost"));
        let committed = transaction(&log).await;
        log.push("went on");
        committed
    });
    assert_eq!(ending(&outcome), "failed: lease lost");
    assert_eq!(log.take(), ["Canceled"]);
}

#[shajara::test]
fn the_failure_reaches_through_scopes_threads_and_launches() {
    let log = Log::default();
    let outcome = all!(
        refuse(1000, "declined"),
        transaction(&log),
        || timeout!(1min, transaction(&log)),
        || parallel!(|| parallel!(transaction(&log))),
        || async_transaction(log.clone()).await,
        launched(async_transaction(log.clone())),
    );
    assert_eq!(ending(&outcome), "failed: declined");
    assert_eq!(log.take(), ["Canceled"; 5]);
}

#[shajara::test]
fn a_failed_item_on_another_core_does_too() {
    let log = Log::default();
    let outcome = each!([true, false], parallel, |fails| match fails {
        true => refuse(1000, "declined")
            .await
            .map(drop)
            .map_err(BoxError::from),
        false => transaction(&log).await,
    });
    assert_eq!(ending(&outcome), "failed: declined");
    assert_eq!(log.take(), ["Canceled"]);
}

#[shajara::test]
fn a_failure_counts_although_a_timeout_came_first() {
    let log = Log::default();
    let outcome = timeout!(1s, || {
        daemon!(refuse(2000, "lease lost"));
        branch!(transaction(&log))
    });
    assert_eq!(ending(&outcome), "failed: lease lost");
    assert_eq!(log.take(), ["Canceled"]);
}

#[shajara::test]
fn a_timeout_alone_lets_finished_work_commit() -> Result<()> {
    let log = Log::default();
    timeout!(1s, transaction(&log))?;
    assert_eq!(log.take(), ["Done"]);
    Ok(())
}

#[shajara::test]
fn cleanup_a_shield_and_a_daemon_still_commit() {
    let log = Log::default();
    let outcome = branch!(|| -> Result<()> {
        spawn!(refuse(1000, "declined"));
        daemon!(transaction(&log));
        defer!({
            spawn!(transaction(&log));
            transaction(&log).await?;
            parallel!(transaction(&log))?;
        });
        Ok(shield!(transaction(&log))?)
    });
    assert_eq!(ending(&outcome), "failed: declined");
    assert_eq!(log.take(), ["Done"; 5]);
}

/// How the tail and an inner block of a generic routine end, when their value is `value`.
fn exits_for<T>(value: impl Fn() -> T) -> Vec<Exit> {
    #[routine]
    fn generic<T>(exits: &mut Vec<Exit>, value: impl Fn() -> T) -> T {
        let _inner = {
            defer!(|exit| exits.push(exit));
            value()
        };
        defer!(|exit| exits.push(exit));
        std::future::ready(value()).await
    }
    let mut exits = Vec::new();
    let root = work!(|| drop(generic(&mut exits, value).await));
    Runtime::new().run(root).unwrap();
    exits
}

// These pin what the runtime assumes of `type_name` and `Discriminant`.
#[test]
fn an_err_of_a_generic_type_has_failed_whatever_its_layout() {
    assert_eq!(exits_for(|| fail("no")), [Exit::Failed; 2]);
    assert_eq!(exits_for(|| Err::<NonZero<u8>, ()>(())), [Exit::Failed; 2]);
    assert_eq!(exits_for(|| Err::<Infallible, ()>(())), [Exit::Failed; 2]);
    assert_eq!(
        exits_for(|| Err::<String, BoxError>("no".into())),
        [Exit::Failed; 2]
    );
}

#[test]
fn any_other_value_of_a_generic_type_is_done() {
    assert_eq!(exits_for(|| Ok::<(), Fault>(())), [Exit::Done; 2]);
    assert_eq!(exits_for(|| Ok::<u8, Infallible>(1)), [Exit::Done; 2]);
    assert_eq!(exits_for(|| Ok::<_, ()>(fail("inner"))), [Exit::Done; 2]);
    assert_eq!(exits_for(|| Some(fail("inner"))), [Exit::Done; 2]);
    assert_eq!(
        exits_for(|| std::task::Poll::<()>::Pending),
        [Exit::Done; 2]
    );
    assert_eq!(exits_for(|| 1_u8), [Exit::Done; 2]);
}
