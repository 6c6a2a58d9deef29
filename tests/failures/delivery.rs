//! How failures reach scopes, and that none is lost (rules 15 to 17).

use shajara::prelude::*;
use shajara::{Canceled, TimedOut};
use shajara_tests::{
    Fault, Log, Reports, Timeline, botch, end_by, ending, fail, linger, ms, refuse, reply,
};

// Rules 15 and 16.
#[shajara::test]
fn a_failure_nobody_awaits_cancels_its_scope_and_spares_the_parent() -> Result<()> {
    let log = Log::default();
    let start = now!();
    let outside = spawn!(reply(100, "spared"));
    let outcome = branch!(|| {
        spawn!(refuse(10, "disk full"));
        call!(linger(&log, "entry cleaned up"))
    });
    let took = now!() - start;
    let error = outcome.unwrap_err();
    assert!(!error.is_canceled() && !error.is_timeout() && !error.is_panic());
    assert_eq!(error.find::<Fault>(), Some(&Fault("disk full")));
    assert_eq!(log.take(), ["entry cleaned up"]);
    assert_eq!(took, ms(15));
    let outside = outside.await?;
    assert_eq!(outside, "spared");
    Ok(())
}

// Rule 17.
#[shajara::test]
fn an_error_in_cleanup_is_not_swallowed_by_the_timeout_that_caused_it() {
    let log = Log::default();
    let outcome = timeout!(1s, || -> Result<()> {
        defer!({
            sleep!(1ms);
            log.push("connection closed");
        });
        defer!(fail("rollback failed")?);
        sleep!(60min);
        Ok(())
    });
    let error = outcome.unwrap_err();
    assert_eq!(log.take(), ["connection closed"]);
    assert!(!error.is_timeout());
    assert!(error.find::<TimedOut>().is_some());
    assert_eq!(error.downcast::<Fault>().unwrap(), Fault("rollback failed"));
}

/// Fails, and then fails again in its cleanup.
#[routine]
fn fail_and_botch() -> Result<(), Fault> {
    defer!({
        sleep!(1ms);
        fail("late")?;
    });
    fail("first")
}

// Rule 15.
#[shajara::test]
fn a_failure_goes_to_the_scope_and_never_to_whoever_awaits_the_handle() {
    let log = Log::default();
    let outcome = branch!(|| {
        let awaited = spawn!(refuse(1, "no")).await;
        log.push(format!("{awaited:?}"));
    });
    assert_eq!(ending(&outcome), "failed: no");
    assert!(log.take().is_empty());
}

// Rule 15.
#[shajara::test]
fn a_failure_comes_before_any_process_that_was_already_ready() {
    let log = Log::default();
    let outcome = branch!(|| {
        spawn!(|| fail("first"));
        spawn!(|| fail("never started"));
        cede!();
        log.push("went on");
    });
    assert_eq!(ending(&outcome), "failed: first");
    assert!(log.take().is_empty());
}

// Rules 15 and 27.
#[shajara::test]
fn the_err_of_every_kind_of_work_fails_its_scope() {
    #[routine]
    fn start<R: Routine + 'static>(routine: R) {
        spawn!(routine);
    }

    let outcomes = [
        branch!(|| drop(spawn!(refuse(1, "no")))),
        branch!(|| drop(spawn!(async { fail("no") }))),
        branch!(|| drop(spawn!(|| Err::<(), _>("no")))),
        branch!(|| drop(spawn!(|| Err::<(), _>(String::from("no"))))),
        branch!(|| drop(spawn!(|| Err::<(), _>(std::io::Error::other("no"))))),
        branch!(|| drop(spawn!(refuse(1, "no").boxed()))),
        branch!(start(refuse(1, "no"))),
        branch!(start(refuse(1, "no").boxed_local())),
        branch!(start(work!(|| fail("no")))),
    ];
    assert_eq!(outcomes.each_ref().map(ending), ["failed: no"; 9]);
}

// Rule 15.
#[shajara::test]
fn only_the_outermost_result_of_work_is_a_failure() -> Result<()> {
    assert_eq!(branch!(|| Ok(fail("data")))?, Err(Fault("data")));
    assert_eq!(branch!(|| Some(fail("data")))?, Some(Err(Fault("data"))));
    Ok(())
}

// Rule 15.
#[shajara::test]
fn an_err_fails_its_scope_before_the_entrys_own_cleanup_runs() {
    let events = Timeline::new(now!());
    let outcome = branch!(|| {
        spawn!(|| {
            defer!({
                events.push(now!(), cancel_signal!().is_set());
                sleep!(10ms);
                events.push(now!(), "cleaned up");
            });
            fail("no")
        });
        defer!(events.push(now!(), "sibling stopped"));
        sleep!(60min);
    });
    assert_eq!(ending(&outcome), "failed: no");
    assert_eq!(
        events.take(),
        ["0ms true", "0ms sibling stopped", "10ms cleaned up"]
    );
}

// Rule 17.
#[shajara::test]
fn later_failures_follow_the_cause_in_the_order_they_happened() {
    let outcome = branch!(|| {
        spawn!(botch(30, "fourth"));
        spawn!(|| branch!(botch(20, "third")));
        spawn!(botch(10, "second"));
        call!(refuse(1, "cause"))
    });
    assert_eq!(ending(&outcome), "failed: cause, second, third, fourth");
}

// Rule 17.
#[shajara::test]
fn a_childs_failures_pass_to_the_parent_if_its_caller_was_cancelled() {
    let by_timeout = timeout!(1ms, || drop(branch!(|| drop(branch!(botch(1, "kept"))))));
    let by_handle = branch!(|| {
        let caller = spawn!(|| drop(branch!(botch(1, "kept"))));
        sleep!(1ms);
        caller.cancel();
        sleep!(60min);
    });
    let failed_first = timeout!(5ms, || {
        drop(branch!(|| {
            spawn!(refuse(1, "kept"));
            defer!(sleep!(10ms));
            sleep!(60min);
        }));
    });
    let outcomes = [by_timeout, by_handle, failed_first];
    assert_eq!(outcomes.each_ref().map(ending), ["failed: kept"; 3]);
}

// Rule 17.
#[shajara::test]
fn failure_outranks_a_cancel_which_can_still_be_found() {
    let outcome = branch!(|| -> Result<()> {
        defer!(fail("rollback")?);
        cancel!()
    });
    assert_eq!(ending(&outcome), "failed: rollback");
    assert_eq!(outcome.unwrap_err().find(), Some(&Canceled));
}

// Rule 17.
#[shajara::test]
fn a_question_mark_in_cleanup_is_the_routines_error_and_outer_cleanup_runs() {
    #[routine]
    fn close(log: &Log) -> Result<u32, Fault> {
        defer!(log.push("outer"));
        {
            defer!(fail("close")?);
        }
        log.push("went on");
        Ok(1)
    }

    let log = Log::default();
    assert_eq!(call!(close(&log)), Err(Fault("close")));
    assert_eq!(log.take(), ["outer"]);
}

// Rule 17.
#[shajara::test]
fn every_failing_cleanup_is_kept_on_every_path() {
    #[routine]
    fn leave(how: &str) -> Result<()> {
        defer!(fail("outer")?);
        defer!({
            sleep!(1ms);
            fail("inner")?;
        });
        call!(end_by(how))
    }

    for (how, expected) in [
        ("return", "failed: inner, outer"),
        ("error", "failed: error, inner, outer"),
        ("panic", "failed: panicked: panic, inner, outer"),
        ("cancel", "failed: inner, outer"),
        ("timeout", "failed: inner, outer"),
    ] {
        assert_eq!(ending(&timeout!(1s, leave(how))), expected);
        assert_eq!(ending(&timeout!(1s, || call!(leave(how)))), expected);
    }
}

// Rule 17.
#[shajara::test]
fn a_late_error_follows_its_err_through_callers_and_their_cleanup() {
    let reports = Reports::about("late and passed up");
    let outcome = branch!("late and passed up", || -> Result<()> {
        defer!(branch!(reply(5, "")).map(drop)?);
        defer!(sleep!(5ms));
        call!(fail_and_botch())?;
        Ok(())
    });
    assert_eq!(ending(&outcome), "failed: first, late");
    assert!(reports.take().is_empty());
}

// Rule 17.
#[shajara::test]
fn a_late_error_goes_to_the_hook_once_if_its_err_is_handled() {
    let reports = Reports::about("late and handled");
    let ended = branch!("late and handled", || {
        assert_eq!(call!(fail_and_botch()), Err(Fault("first")));
    });
    assert_eq!(ending(&ended), "ok");
    assert_eq!(reports.take(), ["late"]);

    let went_on = branch!("late and handled", || {
        let _ = call!(fail_and_botch());
        cede!();
        assert_eq!(reports.take(), ["late"]);
        fail("unrelated")
    });
    assert_eq!(ending(&went_on), "failed: unrelated");
    assert!(reports.take().is_empty());
}

// Rule 17.
#[shajara::test]
fn a_late_error_is_not_lost_when_its_process_is_cancelled() {
    let reports = Reports::about("late and cancelled");
    let outcome = timeout!(500us, "late and cancelled", || {
        let _ = call!(fail_and_botch());
        sleep!(1s);
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(reports.take(), ["late"]);
}

// Rules 15 and 17.
#[shajara::test]
fn a_cleanup_error_in_a_process_cancelled_by_its_handle_fails_the_scope() {
    let start = now!();
    let outcome = branch!(|| {
        let process = spawn!(botch(5, "rollback"));
        cede!();
        process.cancel();
        sleep!(60min);
    });
    assert_eq!(ending(&outcome), "failed: rollback");
    assert_eq!(now!() - start, ms(5));
}

// Rules 11 and 17.
#[shajara::test]
fn a_process_that_cleanup_spawned_fails_its_scope_like_any_other() {
    let outcome = branch!(|| {
        defer!({
            spawn!(refuse(1, "flush"));
            spawn!(refuse(2, "close"));
        });
    });
    assert_eq!(ending(&outcome), "failed: flush, close");
}

// Rule 18.
#[shajara::test]
fn a_cancellation_passed_up_is_a_failure_of_the_parent() {
    let of_a_scope = branch!(|| branch!(|| -> Result<()> { cancel!() }));
    let of_a_process = branch!(|| {
        let process = spawn!(|| ());
        process.cancel();
        process.await
    });
    for outcome in [of_a_scope, of_a_process] {
        assert_eq!(ending(&outcome), "failed: cancelled");
        assert_eq!(outcome.unwrap_err().find(), Some(&Canceled));
    }
}
