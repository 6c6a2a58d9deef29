//! A process that is cancelled before its first poll runs its opening `defer!`s, and no more (rule 9).

use std::future::ready;

use shajara::prelude::*;
use shajara::{Receiver, Runtime};
use shajara_tests::{Fault, Local, Log, fail, messages};

/// Spawns `$work`, in which `$log` is a `&Log`, cancels it before it starts, and gives the events.
macro_rules! cancelled {
    ($log:ident, $($work:tt)*) => {{
        let $log = &Log::default();
        let root = work!(|| {
            let _ = branch!(|| {
                spawn!($($work)*);
                cancel!();
            });
            Ok(())
        });
        Runtime::new().virtual_clock().run(root).unwrap();
        $log.take()
    }};
}

const NOTHING: [&str; 0] = [];

#[routine]
fn guarded(log: &Log) {
    log.push("ahead");
    defer!(log.push("cleanup"));
    log.push("after");
    sleep!(1s);
}

#[routine]
fn unguarded(log: &Log) {
    log.push("ran");
}

#[test]
fn it_runs_up_to_the_last_opening_defer_and_unwinds_in_order() {
    #[routine]
    fn two(log: &Log) {
        let _first = Local(log, "first local");
        defer!(log.push("first cleanup"));
        let _second = Local(log, "second local");
        defer!({
            sleep!(1s);
            log.push("second cleanup");
        });
        log.push("after");
        cede!();
        defer!(log.push("late cleanup"));
    }
    let expected = [
        "second cleanup",
        "second local",
        "first cleanup",
        "first local",
    ];
    assert_eq!(cancelled!(log, two(log)), expected);
}

#[test]
fn every_kind_of_frame_has_opening_defers() {
    let expected = ["ahead", "cleanup"];
    assert_eq!(cancelled!(log, guarded(log)), expected);
    assert_eq!(cancelled!(log, "named", guarded(log).boxed()), expected);
    let closure = cancelled!(log, || {
        defer!(log.push("cleanup"));
        log.push("after");
    });
    assert_eq!(closure, ["cleanup"]);
    let work = cancelled!(
        log,
        work!(|| {
            defer!(log.push("cleanup"));
            log.push("after");
        })
    );
    assert_eq!(work, ["cleanup"]);
}

#[test]
fn an_instrumented_routine_has_opening_defers_and_forwards() {
    #[routine]
    #[tracing::instrument(skip_all)]
    fn plain(log: &Log) {
        defer!(log.push("plain"));
        log.push("after");
    }
    #[tracing::instrument(skip_all, err)]
    #[routine]
    fn err(log: &Log) -> Result<()> {
        defer!(log.push("err"));
        call!(plain(log));
        Ok(())
    }
    #[routine]
    #[tracing::instrument(skip_all, ret)]
    fn ret(log: &Log) -> Result<()> {
        call!(err(log))
    }
    assert_eq!(cancelled!(log, ret(log)), ["plain", "err"]);
}

#[test]
fn with_no_opening_defer_nothing_runs() {
    macro_rules! after {
        ($log:ident, $($wait:tt)*) => {
            cancelled!($log, || {
                $log.push("ahead");
                $($wait)*;
                defer!($log.push("cleanup"));
            })
        };
    }
    assert_eq!(cancelled!(log, unguarded(log)), NOTHING);
    assert_eq!(cancelled!(log, async { log.push("ran") }), NOTHING);
    assert_eq!(after!(log, ready(()).await), NOTHING);
    assert_eq!(after!(log, call!(guarded(log))), NOTHING);
    assert_eq!(after!(log, assert!(branch!(|| ()).is_ok())), NOTHING);
    assert_eq!(after!(log, tokio::join!(ready(()))), NOTHING);
    assert_eq!(after!(log, spawn!(ready(ready(1).await))), NOTHING);
    let conditional = cancelled!(log, || {
        if log.take().is_empty() {
            defer!(log.push("cleanup"));
            log.push("ran");
        }
    });
    assert_eq!(conditional, NOTHING);
}

#[test]
fn waits_in_other_frames_do_not_end_the_opening() {
    let events = cancelled!(log, || {
        let (_sender, _receiver) = channel!(1) as (_, Receiver<()>);
        let _future = async { ready(()).await };
        spawn!(|| sleep!(1s));
        defer!(cede!());
        defer!(log.push("cleanup"));
        log.push("after");
    });
    assert_eq!(events, ["cleanup"]);
}

#[test]
fn a_defer_in_a_plain_block_is_opening() {
    let events = cancelled!(log, || {
        defer!(log.push("outer"));
        {
            defer!(log.push("inner"));
            log.push("after");
        }
        log.push("after the block");
    });
    assert_eq!(events, ["inner", "outer"]);
}

#[test]
fn routines_that_cleanup_calls_run_whole() {
    let events = cancelled!(log, || {
        {
            defer!(call!(guarded(log)));
            log.push("block");
        }
        defer!(call!(unguarded(log)));
        log.push("after the last");
    });
    assert_eq!(events, ["block", "ahead", "after", "cleanup", "ran"]);
}

#[test]
fn a_leading_call_goes_on_only_into_a_callee_with_opening_defers() {
    #[routine]
    fn fallible(log: &Log) -> Result<u8> {
        call!(guarded(log));
        log.push("returned");
        Ok(1)
    }
    let expected = ["ahead", "cleanup"];
    assert_eq!(cancelled!(log, || call!(guarded(log))), expected);
    assert_eq!(cancelled!(log, || call!(guarded(log).boxed())), expected);
    assert_eq!(cancelled!(log, || Ok(call!(fallible(log))? + 1)), NOTHING);
    assert_eq!(cancelled!(log, || Ok(call!(fallible(log))?)), expected);
    let bound = cancelled!(log, || {
        defer!(log.push("outer"));
        let number = call!(fallible(log))?;
        log.push(number.to_string());
        Ok(())
    });
    assert_eq!(bound, ["ahead", "cleanup", "outer"]);

    assert_eq!(cancelled!(log, || call!(unguarded(log))), NOTHING);
    let stopped = cancelled!(log, || {
        defer!(log.push("outer"));
        call!(unguarded(log));
    });
    assert_eq!(stopped, ["outer"]);
}

#[test]
fn an_argument_that_does_work_is_not_evaluated() {
    fn noted(log: &Log) -> &Log {
        log.push("evaluated");
        log
    }
    assert_eq!(cancelled!(log, || call!(guarded(noted(log)))), NOTHING);
}

#[shajara::test]
fn an_error_ahead_of_the_defer_or_in_it_fails_the_scope() {
    #[routine]
    fn early() -> Result<(), Fault> {
        fail("early")?;
        defer!(fail("unreached")?);
        Ok(())
    }
    #[routine]
    fn late() -> Result<(), Fault> {
        defer!(fail("late")?);
        fail("unreached")
    }
    let ended = branch!(|| {
        spawn!(|| call!(early()));
        spawn!(late());
        cancel!();
    });
    assert_eq!(messages(&ended.unwrap_err()), ["early", "late"]);
}

#[shajara::test]
fn a_daemon_or_resource_that_never_started_drains() {
    #[routine]
    fn logger(lines: Receiver<&'static str>, log: &Log) {
        defer!(while let Ok(line) = lines.try_recv() {
            log.push(line);
        });
        log.push("started");
        while let Ok(line) = lines.recv().await {
            log.push(line);
        }
    }
    let log = &Log::default();
    branch!(|| {
        let (sender, lines) = channel!();
        sender.try_send("line").unwrap();
        daemon!(|| call!(logger(lines, log)));
    })
    .unwrap();
    branch!(|| {
        let _resource = resource!(|provider| {
            defer!(log.push("released"));
            log.push("after");
            provider.provide(()).await;
        });
    })
    .unwrap();
    assert_eq!(log.take(), ["line", "released"]);
}

#[shajara::test]
fn a_process_that_is_not_cancelled_runs_through() {
    let log = &Log::default();
    branch!(|| {
        spawn!(|| {
            call!(unguarded(log));
            call!(guarded(log));
        });
    })
    .unwrap();
    assert_eq!(log.take(), ["ran", "ahead", "after", "cleanup"]);
}

#[shajara::test]
fn a_users_own_call_macro_gets_its_tokens_unchanged() {
    mod own {
        macro_rules! call {
            ($function:ident($value:literal)) => {
                (stringify!($function), $value)
            };
        }
        pub(super) use call;
    }
    assert_eq!(call!(work!(|| own::call!(double(2)))), ("double", 2));
}

#[shajara::test]
fn a_defer_after_serve_is_not_opening() {
    let log = shajara_tests::Log::default();
    let ended = branch!(|| {
        spawn!(|| {
            log.push("started");
            _ = serve!([()], limit = 1, |()| ());
            defer!(log.push("cleanup"));
        })
        .cancel();
    });
    assert!(ended.is_ok());
    assert_eq!(log.take(), [""; 0]);
}
