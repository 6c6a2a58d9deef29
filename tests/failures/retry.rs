//! `retry!` (rule 35).

use std::iter;

use shajara::prelude::*;
use shajara_tests::{Fault, Log, end_by, ending, fail, ms};

#[routine]
fn insert(rows: &mut Vec<u32>, key: &str) -> Result<usize, Fault> {
    rows.push(0);
    if rows.len() < 3 {
        Err(Fault("busy"))
    } else {
        Ok(key.len())
    }
}

#[shajara::test]
fn each_try_may_borrow_mutably() -> Result<()> {
    let (start, mut rows) = (now!(), Vec::new());
    assert_eq!(
        retry!([100ms, 1s, 10s], insert(&mut rows, &"ab".repeat(2)))?,
        4
    );
    assert_eq!((rows.len(), now!() - start), (3, ms(1100)));
    Ok(())
}

#[shajara::test]
fn the_error_is_the_last_tries() {
    let mut errors = ["first", "second", "third", "unused"].into_iter();
    let outcome = retry!(vec![1s; 2], || fail(errors.next().unwrap()));
    assert_eq!(ending(&outcome), "failed: third");
    assert_eq!(ending(&retry!([], || fail("once"))), "failed: once");
}

#[shajara::test]
fn when_refuses_an_error_and_no_delay_is_spent() {
    let (start, mut errors) = (now!(), ["busy", "gone"].into_iter());
    let outcome = retry!(
        iter::repeat(1s),
        when = |error| error.find() == Some(&Fault("busy")),
        || fail(errors.next().unwrap())
    );
    assert_eq!(
        (ending(&outcome), now!() - start),
        ("failed: gone".into(), ms(1000))
    );
}

#[shajara::test]
fn a_panic_a_cancel_and_a_failed_cleanup_are_final() {
    for (how, cleanup) in [
        ("panic", Ok(())),
        ("cancel", Ok(())),
        ("return", fail("close")),
        ("error", fail("close")),
    ] {
        let mut tries = 0;
        let outcome = retry!([1s], || {
            tries += 1;
            defer!(cleanup.clone()?);
            call!(end_by(how))
        });
        assert_eq!((outcome.is_err(), tries), (true, 1), "{how}");
    }
}

#[shajara::test]
fn a_try_that_timed_out_has_cleaned_up_before_the_next() {
    let log = Log::default();
    let outcome = retry!([0s], || timeout!(1s, || {
        log.push("open");
        defer!({
            sleep!(1s);
            log.push("close");
        });
        sleep!(60min);
    }));
    assert!(outcome.is_err());
    assert_eq!(log.take(), ["open", "close", "open", "close"]);
}

#[shajara::test]
fn a_cancellation_during_a_delay_is_no_failure() {
    let outcome = timeout!(1500ms, || retry!(iter::repeat(1s), || fail("busy")));
    assert_eq!(ending(&outcome), "timeout");
}
