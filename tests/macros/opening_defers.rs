//! A process that is cancelled before its first poll reaches the `defer!`s before its first wait, and no more (rule 9).

use std::future::ready;

use shajara::prelude::*;
use shajara::{Receiver, Runtime};
use shajara_tests::{Fault, Local, Log, Reports, fail, messages};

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
    sleep!(1s);
    log.push("after");
}

#[routine]
async fn guarded_async(log: Log) {
    guarded(&log).await;
}

#[routine]
fn unguarded(log: &Log) {
    log.push("ran");
}

#[test]
fn it_runs_up_to_its_first_wait_and_unwinds_in_order() {
    #[routine]
    fn two(log: &Log) {
        let _first = Local(log, "first local");
        defer!(log.push("first cleanup"));
        let _second = Local(log, "second local");
        defer!({
            sleep!(1s);
            log.push("second cleanup");
        });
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
fn it_reaches_a_routines_defer_however_the_call_is_spelled() {
    fn same(log: &Log) -> &Log {
        log
    }
    macro_rules! hidden_call {
        ($routine:expr) => {
            call!($routine)
        };
    }
    let expected = ["ahead", "cleanup"];
    assert_eq!(cancelled!(log, guarded(log)), expected);
    assert_eq!(cancelled!(log, "named", guarded(log).boxed()), expected);
    assert_eq!(cancelled!(log, work!(|| guarded(log))), expected);
    assert_eq!(cancelled!(log, || guarded(same(log))), expected);
    assert_eq!(cancelled!(log, || guarded(same(log)).await), expected);
    assert_eq!(cancelled!(log, || call!(guarded(same(log)))), expected);
    assert_eq!(cancelled!(log, || hidden_call!(guarded(log))), expected);
    assert_eq!(
        cancelled!(log, || assert_eq!(guarded(log).await, ())),
        expected
    );
    assert_eq!(cancelled!(log, guarded_async(log.clone())), expected);
    assert_eq!(cancelled!(log, || guarded_async(log.clone())), expected);
    assert_eq!(
        cancelled!(log, || guarded_async(log.clone()).await),
        expected
    );
    let later = cancelled!(log, || {
        for round in 0..2 {
            unguarded(log).await;
            if round == 1 {
                guarded(log).await;
            }
        }
    });
    assert_eq!(later, ["ran", "ran", "ahead", "cleanup"]);
}

#[test]
fn it_reaches_a_defer_in_any_kind_of_block() {
    let events = cancelled!(log, || {
        defer!(log.push("outer"));
        if log.take().is_empty() {
            defer!(log.push("inner"));
            cede!();
        }
        log.push("after the block");
    });
    assert_eq!(events, ["inner", "outer"]);
}

#[test]
fn it_goes_through_instrumented_routines() {
    #[routine]
    #[tracing::instrument(skip_all)]
    fn plain(log: &Log) {
        defer!(log.push("plain"));
        cede!();
    }
    #[tracing::instrument(skip_all, err)]
    #[routine]
    fn err(log: &Log) -> Result<()> {
        defer!(log.push("err"));
        plain(log).await;
        Ok(())
    }
    #[routine]
    #[tracing::instrument(skip_all, ret)]
    fn ret(log: &Log) -> Result<()> {
        err(log).await
    }
    assert_eq!(cancelled!(log, ret(log)), ["plain", "err"]);
}

#[test]
fn with_no_defer_and_no_call_nothing_runs() {
    assert_eq!(cancelled!(log, unguarded(log)), NOTHING);
    assert_eq!(cancelled!(log, async { log.push("ran") }), NOTHING);
    assert_eq!(cancelled!(log, || log.push("ran")), NOTHING);
    assert_eq!(cancelled!(log, || async { log.push("ran") }), NOTHING);
    let sleeper = cancelled!(log, || {
        log.push("ran");
        sleep!(1s);
    });
    assert_eq!(sleeper, NOTHING);
}

#[test]
fn it_never_begins_its_first_wait() {
    macro_rules! stops_at {
        ($log:ident, $($wait:tt)*) => {
            let events = cancelled!($log, || {
                defer!($log.push("cleanup"));
                $($wait)*;
                $log.push("after");
            });
            assert_eq!(events, ["cleanup"], "{}", stringify!($($wait)*));
        };
    }
    async fn begin(log: &Log) -> bool {
        log.push("begun");
        true
    }
    stops_at!(log, begin(log).await);
    stops_at!(log, assert!(begin(log).await));
    stops_at!(log, tokio::join!(begin(log)));
    stops_at!(log, tokio::select! { _ = begin(log) => {} });
    stops_at!(log, spawn!(ready(begin(log).await)));
    stops_at!(log, _ = branch!(begin(log)));
    stops_at!(log, _ = shield!(begin(log)));
    stops_at!(log, _ = serve!([()], |()| begin(log)));
    stops_at!(log, _ = retry!([], begin(log)));
    stops_at!(log, _ = parallel!(begin(log)));
    stops_at!(log, _ = blocking!(|| log.push("begun")));
    stops_at!(log, sleep!(0s));
}

#[test]
fn routines_that_cleanup_calls_run_whole() {
    let events = cancelled!(log, || {
        {
            defer!(guarded(log).await);
            log.push("block");
        }
        defer!(unguarded(log).await);
        ready(()).await;
        log.push("after the wait");
    });
    assert_eq!(events, ["block", "ahead", "after", "cleanup", "ran"]);
}

#[shajara::test]
fn what_it_spawns_on_the_way_does_not_start() -> Result<()> {
    #[routine(Send)]
    fn endless_chain(log: Log) {
        spawn!(endless_chain(log.clone()).boxed());
        daemon!(guarded_async(log.clone()));
        defer!(log.push("cleanup"));
        cede!();
    }
    let log = Log::default();
    branch!(|| spawn!(endless_chain(log.clone())).cancel())?;
    assert_eq!(log.take(), ["cleanup"]);
    Ok(())
}

#[shajara::test]
fn an_error_on_the_way_is_reported_and_one_in_its_cleanup_fails_the_scope() {
    #[routine]
    fn early() -> Result<(), Fault> {
        defer!(cede!());
        fail("early")?;
        defer!(fail("unreached")?);
        Ok(())
    }
    #[routine]
    async fn early_async() -> Result<(), Fault> {
        early().await
    }
    #[routine]
    fn late() -> Result<(), Fault> {
        defer!(fail("late")?);
        cede!();
        fail("unreached")
    }
    let reports = Reports::about("early_async");
    let ended = branch!("early_async", || {
        spawn!(|| early());
        spawn!(|| early_async().await);
        spawn!(late());
        cancel!();
    });
    assert_eq!(messages(&ended.unwrap_err()), ["late"]);
    assert_eq!(reports.take(), ["early", "early"]);
}

#[shajara::test]
fn a_daemon_or_resource_that_never_started_drains() {
    #[routine]
    fn logger(lines: Receiver<&'static str>, log: &Log) {
        defer!(while let Ok(line) = lines.try_recv() {
            log.push(format!("drained {line}"));
        });
        while let Ok(line) = lines.recv().await {
            log.push(line);
        }
    }
    let log = &Log::default();
    branch!(|| {
        let (sender, lines) = channel!();
        sender.try_send("line").unwrap();
        daemon!(|| logger(lines, log));
    })
    .unwrap();
    branch!(|| {
        let _resource = resource!(|provider| {
            defer!(log.push("released"));
            provider.provide(()).await;
        });
    })
    .unwrap();
    assert_eq!(log.take(), ["drained line", "released"]);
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
