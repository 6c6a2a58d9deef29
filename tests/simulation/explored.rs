//! The lease service in one process, under every order, injected fault and point of cancellation.

use shajara::prelude::*;

use super::lease::{Bug, Node, Store};

/// Two nodes ask at about the same time, and each that gets the lease works for a second.
#[routine]
fn contend(bug: Bug) -> Result<()> {
    let store = Store::new(bug);
    let step = |id| assert_eq!(store.holder(), Some(id), "a node worked with no lease");
    let [first, second] = [1, 2].map(|id| Node {
        id,
        bug,
        store: Some(store.clone()),
    });
    let late = work!(|| {
        cede!();
        second.lead(1, &|| step(2)).await
    });
    let early = work!(|| match interruptible!(first.lead(1, &|| step(1))) {
        Err(error) if !error.is_canceled() => Err(error),
        _ => Ok(()),
    });
    all!(early, late)?;
    assert_eq!(store.holder(), None, "the lease was leaked");
    Ok(())
}

#[shajara::test]
fn the_bugs_hide_in_a_plain_test() -> Result<()> {
    for bug in [
        Bug::GrantsWithNoLock,
        Bug::IgnoresAFailedWrite,
        Bug::DefersTooLate,
    ] {
        contend(bug).await?;
    }
    Ok(())
}

#[shajara::test(explore_all = 2)]
#[should_panic(expected = " ran before ")]
fn an_order_finds_the_missing_lock() -> Result<()> {
    contend(Bug::GrantsWithNoLock).await
}

#[shajara::test(explore_all = 2)]
#[should_panic(expected = "`choose(2)` at tests/simulation/lease.rs")]
fn a_fault_finds_the_ignored_write() -> Result<()> {
    contend(Bug::IgnoresAFailedWrite).await
}

#[shajara::test(explore_all = 2, explore_cancel)]
#[should_panic(expected = "the lease was leaked")]
fn a_cancellation_finds_the_late_defer() -> Result<()> {
    contend(Bug::DefersTooLate).await
}

#[shajara::test(explore_all = 2, explore_cancel)]
fn the_service_passes_them_all_once_fixed() -> Result<()> {
    contend(Bug::None).await
}
