//! Process handles and promises (rules 19 and 20).

use std::sync::Arc;
use std::thread;

use futures_lite::future::{block_on, poll_once};
use shajara::prelude::*;
use shajara::{Canceled, Process, Promise, Settle};
use shajara_tests::{Fault, Local, Log, ending, ms, refuse, reply};

type Pending<T> = (Settle<T>, Promise<T>);

// Rule 20.
#[shajara::test]
fn every_clone_of_a_promise_gets_the_first_settlement() -> Result<()> {
    let (settle, promise): Pending<&str> = future!();
    let early = spawn!(promise.clone());
    sleep!(1ms);
    settle.settle("first");
    settle.settle("second");
    settle.fail(Fault("third"));
    let values = (early.await?, promise.await?);
    assert_eq!(values, ("first", "first"));
    Ok(())
}

// Rule 20.
#[shajara::test]
fn dropping_the_settle_ends_the_wait_for_its_promise() {
    let (settle, promise): Pending<u32> = future!();
    let start = now!();
    spawn!(move || {
        sleep!(5ms);
        drop(settle);
    });
    let outcome = promise.await;
    let took = now!() - start;
    assert!(outcome.is_err());
    assert_eq!(took, ms(5));
}

// Rule 19.
#[test]
fn handles_and_errors_cross_threads() {
    fn crosses<T: Send + Sync + Unpin + 'static>() {}
    fn is_error<E: std::error::Error + Send + Sync + 'static>() {}

    // A value that is not `Sync` is never shared.
    type Value = std::cell::Cell<u8>;
    crosses::<(Process<Value>, Pending<Value>)>();
    crosses::<(shajara::Sender<Value>, shajara::Receiver<Value>)>();
    crosses::<(shajara::Timer, shajara::Interval, shajara::CancelSignal)>();
    crosses::<(shajara::Here, shajara::Snapshot, shajara::Resource<Value>)>();
    is_error::<ScopeError>();
    is_error::<shajara::PromiseError>();
    is_error::<shajara::TrySendError<u8>>();
    is_error::<shajara::TryRecvError>();
}

#[shajara::test]
fn dropping_a_handle_changes_nothing_even_while_it_is_pending() -> Result<()> {
    let (log, start) = (Log::default(), now!());
    branch!(|| {
        let process = spawn!(|| {
            sleep!(10ms);
            log.push("finished");
            Local(&log, "value dropped")
        });
        assert_eq!(ending(&timeout!(1ms, process)), "timeout");
    })?;
    assert_eq!(log.take(), ["finished", "value dropped"]);
    assert_eq!(now!() - start, ms(10));
    Ok(())
}

#[shajara::test]
fn a_value_waits_in_its_handle_past_a_late_cancel_and_the_scopes_end() -> Result<()> {
    let process = branch!(|| spawn!(reply(1, "kept")))?;
    let unrelated = spawn!(reply(1, "spared"));
    process.cancel();
    assert_eq!((process.await?, unrelated.await?), ("kept", "spared"));
    Ok(())
}

// Rule 19.
#[shajara::test]
fn a_handle_outside_a_failed_scope_gives_canceled() -> Result<()> {
    let mut handles = Vec::new();
    let outcome = branch!(|| {
        handles.push(spawn!(refuse(1, "no")));
        handles.push(spawn!(reply(9, "cut short")));
    });
    assert_eq!(ending(&outcome), "failed: no");
    for handle in handles {
        assert_eq!(handle.await, Err(Canceled));
    }
    Ok(())
}

// Rule 19.
#[shajara::test]
fn a_handle_wakes_whoever_polled_it_last_and_moving_it_moves_no_process() -> Result<()> {
    let mut process = spawn!(reply(10, "value"));
    assert!(poll_once(&mut process).await.is_none());
    assert_eq!(ending(&timeout!(1ms, &mut process)), "timeout");
    assert_eq!(branch!(process)?, "value");
    Ok(())
}

// Rule 19.
#[shajara::test(real_clock)]
fn another_thread_may_await_or_cancel_a_process() -> Result<()> {
    let (quick, slow) = (spawn!(reply(1, "value")), spawn!(reply(3_600_000, "")));
    let (settle, promise) = future!();
    thread::spawn(move || {
        let quick = block_on(quick);
        slow.cancel();
        settle.settle((quick, block_on(slow)));
    });
    assert_eq!(promise.await?, (Ok("value"), Err(Canceled)));
    Ok(())
}

// Rule 19.
#[test]
fn handles_work_after_their_tree_has_ended() {
    #[routine]
    fn root() -> Result<(Process<&'static str>, Pending<u8>, shajara::CancelSignal)> {
        Ok((spawn!(reply(0, "kept")), future!(), cancel_signal!()))
    }

    let (process, (settle, promise), signal) = shajara::run(root()).unwrap();
    process.cancel();
    assert_eq!(block_on(process), Ok("kept"));
    assert!(!settle.settle(1));
    assert!(block_on(promise).unwrap_err().is_unfulfilled());
    signal.wait_blocking();
    assert!(signal.is_set());
}

// Rule 19.
#[shajara::test]
fn find_reaches_the_error_of_a_failed_promise() {
    let (settle, promise): Pending<u8> = future!();
    assert!(settle.fail(Fault("no")));
    assert!(!settle.settle(1));
    let error = promise.clone().await.unwrap_err();
    assert!(!error.is_unfulfilled());
    assert_eq!(error.find(), Some(&Fault("no")));
    assert_eq!(branch!(promise).unwrap_err().find(), Some(&Fault("no")));
}

// Rule 19.
#[shajara::test]
fn the_owners_end_unfulfils_a_pending_promise_and_spares_a_settled_one() -> Result<()> {
    let ((_kept, pending), settled): (Pending<u8>, Promise<u8>) = branch!("session", || {
        let (settle, settled) = future!();
        settle.settle(7);
        (future!(), settled)
    })?;
    assert_eq!(
        pending.await.unwrap_err().to_string(),
        "the promise is unfulfilled: its owner, scope `session`, has ended (to outlive a scope, pass it on \
         with `keep`, or make it with `shajara::promise`)"
    );
    assert_eq!(settled.await?, 7);
    Ok(())
}

// Rules 19 and 20.
#[shajara::test]
fn nothing_settles_a_promise_after_its_owners_end() -> Result<()> {
    let late: [fn(Settle<u8>) -> bool; 3] = [
        |settle| settle.settle(1),
        |settle| settle.fail(Fault("late")),
        |_dropped| false,
    ];
    for settle_late in late {
        let (settle, promise): Pending<u8> = branch!("session", || future!())?;
        assert!(!settle_late(settle));
        let error = promise.await.unwrap_err().to_string();
        assert!(error.contains("scope `session`, has ended"), "{error}");
    }
    Ok(())
}

// Rules 19 and 36.
#[shajara::test]
fn the_owners_end_wakes_a_waiter_in_another_scope() -> Result<()> {
    let (sender, receiver) = channel!(1);
    let (start, waiter) = (
        now!(),
        spawn!(move || {
            let promise: Promise<u8> = receiver.recv().await.unwrap();
            promise.await.unwrap_err().to_string()
        }),
    );
    let _kept = branch!("session", || {
        let (settle, mut promise) = branch!(keep, "inner", || future!()).unwrap();
        assert!(poll_once(&mut promise).await.is_none());
        sender.try_send(promise).unwrap();
        sleep!(5ms);
        settle
    })?;
    let error = waiter.await?;
    assert!(error.contains("scope `session`, has ended"), "{error}");
    assert_eq!(now!() - start, ms(5));
    Ok(())
}

// Rules 4 and 20.
#[shajara::test]
fn a_promise_wakes_its_waiters_in_order_but_for_those_that_left() -> Result<()> {
    let log = Log::default();
    let (settle, promise): Pending<()> = future!();
    daemon!(move || {
        sleep!(10ms);
        settle.settle(());
    });
    each!([("a", 99), ("left", 1), ("b", 99)], |(name, patience)| {
        let outcome = timeout!(ms(patience), promise.clone());
        log.push(format!("{name} {}", ending(&outcome)));
    })?;
    assert_eq!(log.take(), ["left timeout", "a ok", "b ok"]);
    Ok(())
}

// Rule 20.
#[shajara::test]
fn a_promise_drops_each_value_once() -> Result<()> {
    let token = Arc::new(());
    let (settle, promise) = future!();
    settle.settle(token.clone());
    settle.settle(token.clone());
    assert_eq!(Arc::strong_count(&token), 2);
    let copy = promise.clone().await?;
    assert_eq!(Arc::strong_count(&token), 3);
    drop((copy, promise, settle));
    assert_eq!(Arc::strong_count(&token), 1);
    Ok(())
}
