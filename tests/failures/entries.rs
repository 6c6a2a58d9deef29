//! An `Err` that leaves a process's entry fails its scope ahead of the entry's cleanup (rule 15).

use std::cell::Cell;

use shajara::prelude::*;
use shajara::{Receiver, Sender};
use shajara_tests::{Fault, botch, ending, fail};

/// Closes its channel, and only then takes 10 ms to clean up.
#[routine]
fn produce(rows: Sender<u32>) -> Result<()> {
    defer!(sleep!(10ms));
    let rows = rows;
    rows.send(1).await?;
    Ok(fail("disk full")?)
}

#[routine]
async fn produce_async(rows: Sender<u32>) -> Result<()> {
    defer!(sleep!(10ms));
    let _rows = rows;
    Ok(fail("disk full")?)
}

#[routine]
fn store(rows: Receiver<u32>, committed: &Cell<bool>) {
    while rows.recv().await.is_ok() {}
    committed.set(true);
}

/// Runs the work, in which `$rows` is a sender, beside a consumer. Gives whether that committed.
macro_rules! commits {
    ($rows:ident, $($work:tt)*) => {{
        let (($rows, received), committed) = (channel!(1), Cell::new(false));
        let outcome = all!($($work)*, store(received, &committed));
        assert_eq!(ending(&outcome), "failed: disk full");
        committed.get()
    }};
}

#[shajara::test]
fn a_consumer_does_not_commit_while_its_failed_producer_cleans_up() {
    #[routine]
    fn generic<R: Routine>(work: R, held: Sender<u32>) -> R::Output {
        defer!(sleep!(10ms));
        let _held = held;
        work.await
    }
    assert!(!commits!(rows, produce(rows)));
    assert!(!commits!(rows, || produce(rows)));
    assert!(!commits!(rows, || produce(rows).await));
    assert!(!commits!(rows, || call!(produce(rows))));
    assert!(!commits!(rows, work!(|| work!(|| produce(rows)))));
    assert!(!commits!(rows, produce_async(rows)));
    assert!(!commits!(rows, || produce_async(rows)));
    assert!(!commits!(rows, || produce_async(rows).await));
    assert!(!commits!(rows, generic(work!(|| fail("disk full")), rows)));
}

#[shajara::test]
fn an_err_deeper_down_may_still_be_handled() -> Result<()> {
    let ((rows, received), committed) = (channel!(1), Cell::new(false));
    all!(
        || {
            assert!(work!(|| produce(rows.clone())).await.is_err());
            assert!(produce_async(rows).await.is_err());
        },
        store(received, &committed)
    )?;
    assert!(committed.get());
    Ok(())
}

#[shajara::test]
fn an_err_that_generic_code_keeps_as_a_value_fails_nothing() {
    #[routine]
    fn in_a_branch<R: Routine>(work: R) -> Result<R::Output, ScopeError> {
        branch!(|| work.await)
    }
    let declined = work!(|| {
        defer!(sleep!(1s));
        fail("declined")
    });
    assert_eq!(in_a_branch(declined).await.unwrap(), Err(Fault("declined")));
}

#[shajara::test]
fn it_is_the_cause_although_its_cleanup_outlasts_a_later_failure() {
    let outcome = all!(botch(1, "later"), || {
        defer!(sleep!(1s));
        cede!();
        fail("first")
    });
    assert_eq!(ending(&outcome), "failed: first, later");
}

#[shajara::test]
fn a_winner_of_any_stands_although_a_losers_shield_fails_later() -> Result<()> {
    let winner = any!([2000, 1000], |delay| shield!(|| {
        sleep!(shajara_tests::ms(delay));
        if delay > 1000 {
            fail("no route").map(|()| 0)
        } else {
            Ok(delay)
        }
    }))?;
    assert_eq!(winner, 1000);
    Ok(())
}
