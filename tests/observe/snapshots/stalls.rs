//! `stall_limit`: a stuck tree fails with its snapshot, and one that is only slow does not.

use std::future::pending;
use std::thread;

use shajara::prelude::*;
use shajara::{Runtime, Stalled};
use shajara_tests::{Local, Log, ms};

use super::shape;

/// A runtime on each clock.
fn impatient() -> [Runtime; 2] {
    [Runtime::new(), Runtime::new().virtual_clock()].map(|runtime| runtime.stall_limit(ms(20)))
}

#[routine]
fn deadlock(log: &Log) {
    let (_open, replies) = channel!();
    defer!({
        sleep!(1ms);
        log.push("cleaned up");
    });
    let _: Result<(), _> = replies.recv().await;
}

#[test]
fn a_stuck_tree_is_cancelled_and_fails_with_its_snapshot() {
    for runtime in impatient() {
        let log = Log::default();
        let error = runtime.run(deadlock(&log)).unwrap_err();
        let snapshot = error.find::<Stalled>().unwrap().snapshot();
        assert_eq!(
            shape(snapshot),
            "deadlock scope\n└─ deadlock: waits for `replies.recv()`"
        );
        assert_eq!(
            (error.failures().len(), log.take()),
            (1, vec!["cleaned up".into()])
        );
    }
}

// Rule 14.
#[test]
fn stuck_cleanup_is_dropped_innermost_first_and_named_too() {
    #[routine]
    fn outer(log: &Log) -> Result<(), ScopeError> {
        let _local = Local(log, "outer");
        shield!("inner", || {
            let _local = Local(log, "inner");
            defer!(pending::<()>().await);
        })
    }

    for runtime in impatient() {
        let log = Log::default();
        let error = runtime.run(outer(&log)).unwrap_err();
        assert_eq!(log.take(), ["inner", "outer"]);
        let report = format!("{error:?}");
        assert_eq!(
            report
                .matches("inner (in cleanup): waits for `pending::<()>()`")
                .count(),
            2,
            "{report}"
        );
    }
}

#[test]
fn a_stuck_daemon_and_a_stuck_parallel_tree_do_not_hang_the_run() {
    #[routine]
    fn hopeless() {
        defer!(pending::<()>().await);
        pending::<()>().await;
    }

    #[routine]
    fn root() -> Result<(), ScopeError> {
        daemon!(hopeless());
        parallel!(hopeless())
    }

    for runtime in impatient() {
        let error = runtime.run(root()).unwrap_err();
        let drawing = shape(error.find::<Stalled>().unwrap().snapshot());
        assert_eq!(
            drawing.matches(": waits for `pending::<()>()`").count(),
            2,
            "{drawing}"
        );
    }
}

#[test]
fn a_timer_or_a_thread_at_work_is_no_stall() {
    #[routine]
    fn slow() -> Result<&'static str> {
        sleep!(60ms);
        blocking!(|| thread::sleep(ms(60)))?;
        parallel!(|| thread::sleep(ms(60)))?;
        parallel!(|| sleep!(60ms))?;
        Ok("finished")
    }

    for runtime in impatient() {
        assert_eq!(runtime.run(slow()).unwrap(), "finished");
    }
}

#[shajara::test]
#[should_panic(expected = "waits for `replies.recv()` at tests/observe/snapshots/stalls.rs:")]
fn a_stuck_test_fails_by_default() {
    call!(deadlock(&Log::default()));
}
