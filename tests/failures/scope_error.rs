//! What a `ScopeError` holds, how it merges, and how it prints (rule 18).

use std::error::Error;
use std::io;

use shajara::prelude::*;
use shajara::{Canceled, Failure, TimedOut};
use shajara_tests::{Fault, botch, crash, ending, fail, messages, refuse, reply};

#[derive(Debug, thiserror::Error)]
enum AppError {
    #[error(transparent)]
    Transparent(#[from] ScopeError),
    #[error("checkout failed")]
    Checkout(#[source] ScopeError),
    #[error("storage failed")]
    Storage(#[source] Fault),
}

#[routine]
fn fail_twice() -> Result<()> {
    spawn!(botch(1, "sequel"));
    call!(refuse(1, "cause"))?;
    Ok(())
}

// Rules 17 and 18.
#[shajara::test]
fn failures_keep_their_order_and_merge_when_passed_up() {
    #[routine]
    fn fail_twice() -> Result<()> {
        spawn!(refuse(1, "the cause"));
        defer!(fail("the sequel")?);
        sleep!(60min);
        Ok(())
    }

    let outcome = branch!(|| {
        branch!(|| {
            branch!(fail_twice())?;
            Ok(())
        })?;
        Ok(())
    });
    let error = outcome.unwrap_err();
    assert_eq!(error.failures().len(), 2);
    assert!(error.failures()[0].to_string().contains("the cause"));
    assert!(error.failures()[1].to_string().contains("the sequel"));
    assert_eq!(error.downcast::<Fault>().unwrap(), Fault("the cause"));
}

// Rule 18.
#[shajara::test]
fn failures_merge_through_a_users_wrapper() {
    for wrap in [AppError::Transparent, AppError::Checkout] {
        let outcome = branch!(|| branch!(|| branch!(fail_twice()).map_err(wrap)));
        assert_eq!(ending(&outcome), "failed: cause, sequel");
        let error = outcome.unwrap_err();
        assert!(error.find::<AppError>().is_some());
        assert_eq!(error.downcast::<Fault>().unwrap(), Fault("cause"));
    }
}

// Rule 18.
#[shajara::test]
fn failures_merge_through_an_io_error_a_box_and_a_promise() {
    let io = branch!(|| branch!(fail_twice()).map_err(io::Error::other));
    let boxed = branch!(|| branch!(fail_twice()).map_err(Box::new));
    let promised = branch!(|| {
        let (settle, promise) = future!();
        settle.fail(branch!(fail_twice()).unwrap_err());
        promise.await
    });
    assert_eq!(
        [io, boxed, promised].each_ref().map(ending),
        ["failed: cause, sequel"; 3]
    );
}

// Rule 18.
#[shajara::test]
fn a_wrapper_can_be_taken_out_again_with_all_that_it_wraps() {
    let outcome = branch!(|| branch!(fail_twice()).map_err(AppError::Checkout));
    let Ok(AppError::Checkout(inner)) = outcome.unwrap_err().downcast() else {
        panic!("the wrapper was lost");
    };
    assert_eq!(messages(&inner), ["cause", "sequel"]);
    assert_eq!(inner.downcast::<Fault>().unwrap(), Fault("cause"));
}

#[shajara::test]
fn find_walks_sources_and_later_failures_and_downcast_takes_the_cause_alone() {
    let outcome = branch!(|| {
        spawn!(|| -> io::Result<()> {
            defer!(Err(io::Error::from(io::ErrorKind::BrokenPipe))?);
            sleep!(60min);
            Ok(())
        });
        cede!();
        Err::<(), _>(AppError::Storage(Fault("disk")))
    });
    let error = outcome.unwrap_err();
    assert_eq!(error.find(), Some(&Fault("disk")));
    assert_eq!(
        error.find().map(io::Error::kind),
        Some(io::ErrorKind::BrokenPipe)
    );
    assert_eq!(
        (error.find::<TimedOut>(), error.find::<Canceled>()),
        (None, None)
    );

    let error = error.downcast::<io::Error>().unwrap_err();
    assert_eq!(messages(&error), ["storage failed", "broken pipe"]);
    assert!(matches!(error.downcast(), Ok(AppError::Storage(_))));
}

#[shajara::test]
fn a_bare_timeout_or_cancel_has_no_failures_but_can_be_found() {
    let timeout = timeout!(1ms, reply(5, "")).unwrap_err();
    assert!(timeout.failures().is_empty() && !timeout.is_canceled() && !timeout.is_panic());
    assert_eq!(
        (timeout.find(), timeout.find::<Canceled>()),
        (Some(&TimedOut), None)
    );
    assert!(timeout.downcast::<Fault>().unwrap_err().is_timeout());

    let cancel = branch!(|| -> Result<()> { cancel!() }).unwrap_err();
    assert!(cancel.failures().is_empty() && !cancel.is_timeout() && !cancel.is_panic());
    assert_eq!(
        (cancel.find(), cancel.find::<TimedOut>()),
        (Some(&Canceled), None)
    );
}

// Rules 17 and 18.
#[shajara::test]
fn a_panic_and_an_outranked_timeout_are_still_seen_when_passed_up() {
    let panicked = branch!(|| branch!(|| branch!(crash(1, "boom"))));
    assert!(panicked.unwrap_err().is_panic());

    let outcome = branch!(|| branch!(|| timeout!(1ms, botch(1, "rollback"))));
    assert_eq!(ending(&outcome), "failed: rollback");
    assert_eq!(outcome.unwrap_err().find(), Some(&TimedOut));
}

// Rule 18.
#[shajara::test]
fn a_trace_names_each_scope_and_process_with_its_line() {
    let line = line!();
    let outcome = branch!("page", || {
        spawn!("loader", || {
            branch!("profile", || {
                spawn!("fetch", || Err::<(), _>(AppError::Storage(Fault("disk"))));
            })
            .map_err(AppError::Checkout)
        });
    });
    let error = outcome.unwrap_err();
    let at = |offset| format!("at {}:{}", file!(), line + offset);
    let expected = [
        "storage failed".to_owned(),
        "caused by: disk".to_owned(),
        format!("in process `fetch` {}", at(4)),
        format!("in scope `profile` {}", at(3)),
        "passed up as: checkout failed".to_owned(),
        at(3),
        format!("in process `loader` {}", at(2)),
        format!("in scope `page` {}", at(1)),
    ];
    assert_eq!(error.failures()[0].to_string(), expected.join("\n    "));
    assert_eq!(error.failures()[0].scope_path(), "page/profile");
}

// Rule 18.
#[shajara::test]
fn each_failure_keeps_its_own_trace() {
    let outcome = branch!("outer", || {
        spawn!(|| branch!("left", botch(1, "sequel")));
        all!(refuse(1, "cause"), botch(2, "last"))
    });
    let error = outcome.unwrap_err();
    let paths = Vec::from_iter(error.failures().iter().map(Failure::scope_path));
    assert_eq!(paths, ["outer/all/refuse", "outer/all/botch", "outer/left"]);
}

#[shajara::test]
fn display_is_one_line_that_says_how_the_scope_ended() {
    let errors = [
        timeout!(1ms, "fetch", || sleep!(1s)),
        branch!("fetch", || -> Result<()> { cancel!() }),
        branch!("fetch", || fail("refused")),
        branch!("fetch", fail_twice()),
    ];
    assert_eq!(
        errors.map(|outcome| outcome.unwrap_err().to_string()),
        [
            "scope `fetch` timed out",
            "scope `fetch` was cancelled",
            "scope `fetch` failed: refused",
            "scope `fetch` failed: cause (and 1 more failure)",
        ]
    );
}

#[shajara::test]
fn debug_is_a_report_of_every_failure_even_in_a_box() {
    let line = line!();
    let outcome = timeout!(1ms, "save", || {
        spawn!("flush", botch(1, "disk full"));
        call!(botch(2, "rollback failed"))
    });
    let error: BoxError = outcome.unwrap_err().into();
    let (file, save, flush) = (file!(), line + 1, line + 2);
    let botch = "tests/src/routines.rs:44";
    let expected = format!(
        "scope `save` failed after it timed out\n\
         1. disk full\n    at {botch}\n    in process `flush` at {file}:{flush}\n    in scope `save` at {file}:{save}\n\
         2. rollback failed\n    at {botch}\n    in scope `save` at {file}:{save}"
    );
    assert_eq!(format!("{error:?}"), expected);
}

#[shajara::test]
fn the_source_chain_ends_in_the_cause() {
    let error = branch!(|| branch!(fail_twice())).unwrap_err();
    let chain = std::iter::successors(error.source(), |&error| error.source());
    assert_eq!(chain.last().unwrap().downcast_ref(), Some(&Fault("cause")));
}

#[shajara::test]
fn hostile_names_and_messages_stay_text() -> Result<()> {
    const HOSTILE: &str = "a\x1b[2J\r\u{9b}\u{202e}\0\n2. forged";
    let mut texts = Vec::new();
    let outcome = branch!(HOSTILE, || {
        let (sender, _receiver) = branch!(HOSTILE, || channel!())?;
        texts.push(sender.try_send(()).unwrap_err().to_string());
        texts.push(snapshot!().to_string());
        spawn!(HOSTILE, || Err::<(), _>(AppError::Storage(Fault(HOSTILE))));
        defer!(fail(HOSTILE)?);
        sleep!(1ms);
        Ok(())
    });
    let error = outcome.unwrap_err();
    texts.extend([error.to_string(), format!("{error:?}")]);
    for text in texts {
        assert!(text.contains(r"a\u{1b}[2J"), "{text}");
        assert!(
            !text.contains(['\x1b', '\r', '\u{9b}', '\u{202e}', '\0']),
            "{text:?}"
        );
        assert!(!text.contains("\n2. forged"), "{text:?}");
    }
    assert_eq!(messages(&error)[1], HOSTILE);
    Ok(())
}

// Rule 17.
#[shajara::test]
fn downcast_sends_the_other_failures_to_the_hook() {
    use shajara_tests::{Fault, Reports, botch, refuse};

    let reports = Reports::about("downcast leftovers");
    let outcome = branch!("downcast leftovers", || {
        spawn!(botch(1, "outer cleanup"));
        all!(refuse(1, "cause"), botch(1, "inner cleanup"))
    });
    assert_eq!(outcome.unwrap_err().downcast().ok(), Some(Fault("cause")));
    assert_eq!(reports.take(), ["inner cleanup", "outer cleanup"]);
}
