//! `blocking!`: plain code on a pool thread.

use std::sync::mpsc;

use shajara::prelude::*;
use shajara::{GraceExpired, Policy, Runtime};
use shajara_tests::{Local, Log, alone, fail, messages, ms};

use crate::hosts::*;

#[shajara::test]
fn the_closure_borrows_and_runs_on_a_pool_thread() -> Result<()> {
    let mut words = vec!["pear", "apple"];
    let thread = blocking!(|| {
        words.sort_unstable();
        thread_name()
    })?;
    assert_eq!(
        (words, &*thread),
        (vec!["apple", "pear"], "shajara-blocking")
    );
    Ok(())
}

#[shajara::test]
fn other_processes_run_meanwhile() -> Result<()> {
    let (sender, receiver): (_, shajara::Receiver<u32>) = channel!(0);
    let (sum, ()) = all!(
        || blocking!(|| Ok(receiver.recv_blocking()? + receiver.recv_blocking()?)),
        || {
            sender.send(1).await?;
            sender.send(2).await
        },
    )?;
    assert_eq!(sum, 3);
    Ok(())
}

/// Rules 15 and 18.
#[shajara::test]
fn an_error_or_a_panic_comes_back_with_its_trace() {
    let error = branch!("outer", || blocking!("read", || fail("no disk"))).unwrap_err();
    assert_eq!(fault_of(&error), Some("no disk"));
    assert_eq!(error.failures()[0].scope_path(), "outer/read");

    let error = blocking!(|| assert_eq!(thread_name(), "", "bang")).unwrap_err();
    assert!(error.is_panic() && error.to_string().contains("bang"));
    let error = blocking!(abandon, || fail("no name")).unwrap_err();
    assert_eq!(fault_of(&error), Some("no name"));
}

/// Rule 10.
#[shajara::test]
fn a_cancelled_caller_waits_for_the_closure() -> Result<()> {
    let (log, (began, beginning)) = (Log::default(), future!());
    race!(beginning, || {
        let (_local, signal) = (Local(&log, "caller unwound"), cancel_signal!());
        blocking!(|| {
            began.settle(());
            signal.wait_blocking();
            std::thread::sleep(ms(5));
            log.push("closure returned");
        })?;
        sleep!(1s);
        Ok(())
    })?;
    assert_eq!(log.take(), ["closure returned", "caller unwound"]);
    Ok(())
}

/// Rule 17.
#[shajara::test]
fn a_failure_after_the_caller_was_cancelled_is_not_lost() {
    let (began, beginning) = future!();
    let outcome = race!(beginning, || {
        let signal = cancel_signal!();
        blocking!(|| {
            began.settle(());
            signal.wait_blocking();
            fail("half written")
        })
    });
    assert_eq!(messages(&outcome.unwrap_err()), ["half written"]);
}

/// Rule 11.
#[shajara::test]
fn cleanup_can_block() {
    let log = Log::default();
    let outcome = timeout!(1s, || {
        defer!(blocking!(|| log.push("flushed"))?);
        sleep!(2s);
        Ok(())
    });
    assert!(outcome.unwrap_err().is_timeout());
    assert_eq!(log.take(), ["flushed"]);
}

#[test]
fn abandoned_work_is_not_waited_for_and_its_failure_reaches_the_hook() {
    #[routine]
    fn work(release: mpsc::Receiver<()>) -> Result<()> {
        let (began, beginning) = future!();
        Ok(race!(beginning, || {
            blocking!(abandon, move || {
                began.settle(());
                release.recv().unwrap();
                fail("too late")
            })
        })?)
    }
    alone(|| {
        let (reports, (go, release)) = (reports(), mpsc::channel());
        shajara::run(work(release)).unwrap();
        go.send(()).unwrap();
        assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), ["too late"]);
    });
}

/// Rule 14.
#[shajara::test(real_clock)]
fn grace_never_drops_a_frame_that_the_closure_borrows() {
    let (log, (began, beginning)) = (Log::default(), future!());
    let (forced, force) = mpsc::channel::<()>();
    let outcome = autonomy!(Policy::new().grace(1ms), || {
        spawn!("lender", || {
            let local = Local(&log, "frame dropped");
            let local = &local;
            blocking!(move || {
                began.settle(());
                // This ends when the other process has been dropped by force.
                force.recv().unwrap_err();
                std::thread::sleep(ms(5));
                local.0.push("closure returned");
            })
        });
        spawn!("stuck", move || {
            let _forced = forced;
            defer!(sleep!(60min));
            sleep!(60min);
        });
        beginning.await?;
        cancel!()
    });
    let outcome: Result<(), _> = outcome;
    assert!(outcome.unwrap_err().find::<GraceExpired>().is_some());
    assert_eq!(log.take(), ["closure returned", "frame dropped"]);
}

/// Rule 6.
#[test]
fn the_virtual_clock_and_the_stall_limit_wait_for_the_closure() {
    #[routine]
    fn work() -> Result<()> {
        let (start, nap) = (now!(), || std::thread::sleep(ms(30)));
        timeout!(1ms, || blocking!(nap))?;
        timeout!(1ms, || blocking!(abandon, nap))?;
        timeout!(1ms, || parallel!(|| blocking!(nap)))?;
        assert_eq!(now!(), start);
        Ok(blocking!(nap)?)
    }
    let runtime = Runtime::new().virtual_clock();
    runtime.stall_limit(ms(5)).run(work()).unwrap();
}

#[shajara::test(real_clock)]
fn the_closure_is_in_the_callers_tokio_context() -> Result<()> {
    let host = tokio::runtime::Handle::current().id();
    assert_eq!(blocking!(|| tokio::runtime::Handle::current().id())?, host);
    Ok(())
}
