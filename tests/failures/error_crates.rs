//! `anyhow` and `thiserror` as the errors of routines (rule 18).

use std::num::ParseIntError;

use anyhow::Context;
use shajara::prelude::*;
use shajara::{TimedOut, run};
use shajara_tests::{Fault, fail, messages};

use crate::support::hosts::*;

/// Fails, and then fails again in a sibling's cleanup.
#[routine]
fn two_failures() -> Result<(), Fault> {
    spawn!("sibling", || {
        defer!(fail("second")?);
        sleep!(60min);
        Ok(())
    });
    cede!();
    fail("first")
}

#[routine]
fn parse(text: &str) -> anyhow::Result<u32> {
    Ok(text.parse()?)
}

#[test]
fn anyhow_is_the_result_of_a_root() {
    assert_eq!(run(parse("7")).unwrap(), 7);
    assert!(
        run(parse("x"))
            .unwrap_err()
            .find::<ParseIntError>()
            .is_some()
    );
    let launched = futures_lite::future::block_on(shajara::launch(parse("x")));
    assert!(launched.unwrap_err().find::<ParseIntError>().is_some());
}

#[shajara::test]
fn find_sees_through_anyhow_and_its_context() -> anyhow::Result<()> {
    let errors = [
        branch!(parse("x")).unwrap_err(),
        branch!(|| call!(parse("x")).context("reading the port")).unwrap_err(),
        branch!(async { anyhow::Ok("x".parse::<u32>()?) }).unwrap_err(),
        parallel!(parse("x")).unwrap_err(),
        blocking!(|| "x".parse::<u32>().context("reading the port")).unwrap_err(),
    ];
    for error in &errors {
        anyhow::ensure!(error.find::<ParseIntError>().is_some(), "{error:?}");
    }
    let report = format!("{:?}", errors[1]);
    assert!(
        report.contains("reading the port\n    caused by: invalid digit"),
        "{report}"
    );
    Ok(())
}

#[shajara::test]
fn a_scope_error_merges_through_anyhow() {
    #[routine]
    fn bare() -> anyhow::Result<()> {
        Ok(branch!(two_failures())?)
    }
    #[routine]
    fn with_context() -> anyhow::Result<()> {
        branch!(bare()).context("saving the order")
    }
    let error = branch!(with_context()).unwrap_err();
    assert_eq!(messages(&error), ["first", "second"]);
    assert_eq!(fault_of(&error), Some("first"));
    assert_eq!(
        error.failures()[1].scope_path(),
        "with_context/bare/two_failures"
    );
    assert!(
        format!("{error:?}").contains("saving the order"),
        "{error:?}"
    );
}

#[shajara::test]
fn a_timeout_passed_up_through_anyhow_is_a_failure_that_find_sees() {
    let outcome = branch!(|| timeout!(1s, || sleep!(2s)).context("waiting for stock"));
    let error = outcome.unwrap_err();
    assert!(error.find::<TimedOut>().is_some() && !error.is_timeout());
}

#[shajara::test]
fn the_chain_of_an_anyhow_error_reaches_the_cause_inside_a_scope_error() {
    let error = anyhow::Error::from(branch!(two_failures()).unwrap_err());
    assert_eq!(error.root_cause().downcast_ref(), Some(&Fault("first")));
}

#[derive(Debug, thiserror::Error)]
enum OrderError {
    #[error("bad quantity")]
    Quantity(#[from] ParseIntError),
    #[error("the warehouse failed")]
    Warehouse(#[source] ScopeError),
    #[error(transparent)]
    Scope(#[from] ScopeError),
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

#[shajara::test]
fn a_thiserror_enum_keeps_its_type_and_its_source() {
    #[routine]
    fn order(quantity: &str) -> Result<u32, OrderError> {
        Ok(quantity.parse()?)
    }
    assert!(matches!(call!(order("x")), Err(OrderError::Quantity(_))));
    let error = branch!(|| branch!(order("x"))).unwrap_err();
    assert!(error.find::<ParseIntError>().is_some());
    assert!(matches!(error.downcast(), Ok(OrderError::Quantity(_))));
}

#[shajara::test]
fn a_scope_error_merges_through_a_thiserror_enum() {
    let wraps: [fn(ScopeError) -> OrderError; 3] =
        [OrderError::Warehouse, OrderError::Scope, |error| {
            OrderError::Other(error.into())
        }];
    for wrap in wraps {
        let error = branch!("order", || branch!(two_failures()).map_err(wrap)).unwrap_err();
        assert_eq!(messages(&error), ["first", "second"]);
        assert_eq!(error.failures()[0].scope_path(), "order/two_failures");
        assert_eq!(fault_of(&error), Some("first"));
        assert!(error.find::<OrderError>().is_some());
    }
}

#[shajara::test]
fn a_chain_shows_the_context_that_was_added_between_two_scopes() {
    let batch = work!(|| branch!(parse("x")).context("batch 7"));
    let error = branch!(|| branch!(batch).context("uploading")).unwrap_err();
    let chain = format!("{:#}", anyhow::Error::new(error));
    assert!(
        chain.ends_with(": uploading: batch 7: invalid digit found in string"),
        "{chain}"
    );
}
