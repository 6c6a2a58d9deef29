//! What becomes of a failed cleanup: under `retry!`, and in an error that nobody reads (rules 17 and 35).

use shajara::prelude::*;
use shajara::{Exit, TimedOut};
use shajara_tests::{Fault, Reports, botch, ending, fail};

#[routine]
fn failed_commit() -> Result<(), Fault> {
    defer!(fail("commit")?);
    Ok(())
}

#[routine]
fn failed_rollback() -> Result<(), Fault> {
    defer!(fail("rollback")?);
    fail("reset")
}

/// How often `retry!` tries the work, which always fails.
macro_rules! tries {
    ($($body:tt)*) => {{
        let mut tries = 0;
        let outcome = retry!([1s, 1s], "tries", || -> Result<(), Fault> {
            tries += 1;
            $($body)*
        });
        assert!(outcome.unwrap_err().failures().iter().all(|it| !it.is_panic()));
        tries
    }};
}

#[shajara::test]
fn a_failed_cleanup_is_final_however_its_error_is_passed_on() {
    fn same(result: Result<(), Fault>) -> Result<(), Fault> {
        result
    }
    assert_eq!(tries!(failed_commit()), 1);
    assert_eq!(tries!(failed_rollback()), 1);
    assert_eq!(tries!(same(failed_commit().await)), 1);
    assert_eq!(tries!(same(failed_rollback().await)?; Ok(())), 1);
    assert_eq!(
        tries!(let result = failed_commit().await; sleep!(1ms); result),
        1
    );
    assert_eq!(
        tries!(let mut last = Ok(()); for _ in 0..1 { last = failed_commit().await; } same(last)),
        1
    );
}

#[shajara::test]
fn one_that_was_handled_does_not_mark_the_next_error() {
    let reports = Reports::about("tries");
    assert_eq!(tries!(let _ = failed_commit().await; fail("busy")), 3);
    assert_eq!(
        tries!(let _handled = failed_commit().await; fail("busy")?; Ok(())),
        3
    );
    assert_eq!(
        tries!(let _ = failed_commit().await; std::future::ready(fail("busy")).await),
        3
    );
    assert_eq!(tries!(defer!(_ = failed_commit().await); fail("busy")), 3);
    assert_eq!(reports.take(), [""; 0]);
    assert_eq!(tries!(let _ = failed_rollback().await; fail("busy")), 3);
    assert_eq!(reports.take(), ["rollback"; 3]);
}

#[shajara::test]
fn a_conflict_at_commit_is_retried_if_when_asks_for_it() -> Result<()> {
    #[routine]
    fn transfer(commits: &mut u32) -> Result<(), Fault> {
        defer!(|exit| if exit == Exit::Done {
            *commits += 1;
            if *commits == 1 {
                fail("conflict")?;
            }
        });
        Ok(())
    }
    let (reports, mut commits) = (Reports::about("conflicting"), 0);
    let is_conflict = |error: &ScopeError| error.find() == Some(&Fault("conflict"));
    retry!(
        [1s],
        when = is_conflict,
        "conflicting",
        transfer(&mut commits)
    )?;
    assert_eq!((commits, reports.take().len()), (2, 0));
    Ok(())
}

#[shajara::test]
fn the_failed_rollback_of_a_try_that_is_repeated_is_reported() {
    let reports = Reports::about("reconnecting");
    let reads_all = |error: &ScopeError| !error.failures().is_empty();
    let outcome = retry!([1s], when = reads_all, "reconnecting", failed_rollback());
    assert_eq!(ending(&outcome), "failed: reset, rollback");
    assert_eq!(reports.take(), ["rollback"]);

    drop(retry!(
        [],
        when = reads_all,
        "reconnecting",
        failed_rollback()
    ));
    assert_eq!(reports.take(), ["rollback"]);

    let is_slow = |error: &ScopeError| error.find::<TimedOut>().is_some();
    let outcome = retry!([1s], when = is_slow, "reconnecting", || timeout!(
        1s,
        botch(1, "rollback")
    ));
    assert_eq!(ending(&outcome), "failed: rollback");
    assert_eq!(reports.take(), ["rollback"]);
}

#[shajara::test]
fn a_timeout_between_tries_notes_the_last_error() {
    #[routine]
    fn log_in() -> Result<()> {
        Ok(retry!(std::iter::repeat(2s), || fail("wrong password"))?)
    }
    let direct = timeout!(5s, log_in()).unwrap_err();
    let nested = timeout!(5s, || all!(|| parallel!(log_in()))).unwrap_err();
    for error in [&direct, &nested] {
        assert!(error.is_timeout() && error.failures().is_empty());
        assert!(format!("{error:?}").contains("wrong password"), "{error:?}");
    }
    let passed_up = branch!(|| timeout!(5s, log_in())).unwrap_err();
    assert!(format!("{passed_up:?}").contains("wrong password"));
}

#[shajara::test]
fn one_in_an_error_that_is_dropped_unread_is_reported_once() {
    let reports = Reports::about("unread");
    let outcome = timeout!(1s, "unread", botch(1, "still leased"));
    assert!(!outcome.as_ref().is_err_and(ScopeError::is_timeout));
    assert_eq!(reports.take(), [""; 0]);
    assert_eq!(outcome.or(Err(504)), Err(504));
    assert_eq!(reports.take(), ["still leased"]);

    drop(branch!(|| Ok::<_, BoxError>(branch!(
        "unread",
        failed_rollback()
    )?)));
    assert_eq!(reports.take(), ["rollback"]);
}

#[shajara::test]
fn one_that_has_been_read_is_not() {
    let reports = Reports::about("read");
    let error = branch!("read", failed_commit()).unwrap_err();
    assert!(error.to_string().contains("commit"));
    drop(error);
    assert!(
        branch!("read", failed_commit())
            .unwrap_err()
            .find::<Fault>()
            .is_some()
    );
    assert!(
        branch!("read", failed_commit())
            .unwrap_err()
            .downcast::<Fault>()
            .is_ok()
    );
    assert!(format!("{:?}", branch!("read", failed_rollback())).contains("rollback"));
    assert_eq!(reports.take(), [""; 0]);

    // Only the cause has been read.
    assert!(
        branch!("read", failed_rollback())
            .unwrap_err()
            .find::<Fault>()
            .is_some()
    );
    assert!(
        branch!("read", failed_rollback())
            .unwrap_err()
            .downcast::<Fault>()
            .is_ok()
    );
    assert_eq!(reports.take(), ["rollback"; 2]);
}
