//! `blocking!`: plain code on a pool thread.

use std::sync::mpsc;

use shajara::prelude::*;
use shajara::{GraceExpired, Policy, Runtime};
use shajara_tests::{Local, Log, alone, ending, fail, messages, ms};

use crate::support::hosts::*;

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

#[shajara::test(real_clock)]
fn a_cancellation_ends_a_blocking_send_or_receive_and_is_no_failure() {
    let (sender, receiver) = channel!(0);
    let send = timeout!(2ms, || blocking!(|| sender.send_blocking(1)));
    let wrapped = timeout!(2ms, || blocking!(|| {
        receiver
            .recv_blocking()
            .map_err(|error| anyhow::anyhow!(error).context("reading"))
    }));
    let swallowed = timeout!(2ms, || parallel!(|| blocking!(|| receiver
        .recv_blocking()
        .ok())));
    assert_eq!(
        [ending(&send), ending(&wrapped), ending(&swallowed)],
        ["timeout"; 3]
    );
    assert!(receiver.try_recv().is_err());

    let (sender, _receiver) = channel!();
    let endless = timeout!(2ms, || blocking!(
        || (0..).try_for_each(|_| sender.send_blocking(()))
    ));
    assert_eq!(ending(&endless), "timeout");
}

#[shajara::test(real_clock)]
fn a_channel_that_the_same_cancellation_closed_is_no_failure() {
    let (sender, receiver) = channel!(0);
    let outcome = timeout!(5ms, || all!(
        move || {
            let _receiver = receiver;
            sleep!(60min);
        },
        || parallel!(|| blocking!(|| sender.send_blocking(1))),
    ));
    assert_eq!(ending(&outcome), "timeout");
}

#[shajara::test(real_clock)]
fn a_cancelled_closure_still_drains_its_channel() {
    let (mut drained, (sender, receiver)) = (0, channel!());
    let (started, has_started) = future!();
    let _: Result<(), _> = branch!(|| {
        let signal = cancel_signal!();
        let (receiver, drained) = (&receiver, &mut drained);
        spawn!(move || blocking!(|| {
            started.settle(());
            signal.wait_blocking();
            *drained = std::iter::from_fn(|| receiver.recv_blocking().ok()).count();
        }));
        (0..1000).for_each(|line| sender.try_send(line).unwrap());
        has_started.await.unwrap();
        cancel!()
    });
    assert_eq!(drained, 1000);
}

#[shajara::test(real_clock)]
fn a_blocking_send_works_in_the_destructor_of_a_thread_local() -> Result<()> {
    struct Farewell(shajara::Sender<&'static str>);

    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.send_blocking("last").unwrap();
        }
    }

    thread_local!(static FAREWELL: std::cell::Cell<Option<Farewell>> = const { std::cell::Cell::new(None) });

    let (sender, receiver) = channel!(0);
    std::thread::spawn(move || {
        FAREWELL.set(Some(Farewell(sender.clone())));
        sender.send_blocking("first")
    });
    assert_eq!(
        [receiver.recv().await?, receiver.recv().await?],
        ["first", "last"]
    );
    Ok(())
}
