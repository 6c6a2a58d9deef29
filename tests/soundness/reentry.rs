//! Calling back into the runtime from code that it is running: wakers, destructors, nested trees.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::thread;

use futures_lite::future::{block_on, poll_once};
use shajara::launch;
use shajara::prelude::*;
use shajara_tests::Log;

use super::{OnDrop, Treasure, messages, read_at_the_last, run, waker};

/// Has many polls that unwind a process, enough to make the tree yield to its host.
#[routine]
fn unwinds_slowly() {
    defer!(for _ in 0..1000 {
        spawn!(|| {
            defer!(thread::yield_now());
            cancel!()
        });
    });
}

/// What the inner tree's processes told their tree must not be taken for the outer process's word.
#[test]
fn a_waker_that_panics_out_of_an_inner_tree_leaves_the_outer_turn_as_it_was() {
    let log = Log::default();
    // On the virtual clock, a busy tree yields by waking its task directly.
    let ran = shajara::Runtime::new().virtual_clock().run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        let (mut inner, waker) = (launch(unwinds_slowly()), waker(|| panic!("bomb")));
        let poll = || Pin::new(&mut inner).poll(&mut Context::from_waker(&waker));
        assert!(catch_unwind(AssertUnwindSafe(poll)).is_err());
        branch!(|| treasure.read())?;
        assert!(inner.await.is_err_and(|error| error.is_canceled()));
        Ok(())
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["read gold", "free gold"]);
}

#[test]
fn a_destructor_drives_a_tree_while_its_process_is_being_cancelled() {
    let log = Log::default();
    let ran = run(work!(|| {
        timeout!(1ms, || {
            let treasure = Treasure::new(&log, "gold");
            defer!(branch!(|| treasure.read())?);
            let _driver = OnDrop(|| assert!(block_on(launch(unwinds_slowly())).is_err()));
            branch!(read_at_the_last(&treasure))
        })
    }));
    assert_eq!(messages(&ran.unwrap_err()), ["timed out"]);
    assert_eq!(log.take(), ["read gold", "read gold", "free gold"]);
}

#[test]
fn an_inner_tree_cancels_the_process_that_is_polling_it() {
    let log = Log::default();
    let ran = run(work!(|| {
        branch!(|| {
            let (settle, own_handle) = future!();
            settle.settle(spawn!(|| {
                let treasure = Treasure::new(&log, "gold");
                let own_handle: shajara::Process<()> = own_handle.await.unwrap();
                launch(work!(move || own_handle.cancel())).await.unwrap();
                let _ = branch!(read_at_the_last(&treasure));
            }));
        })
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["read gold", "free gold"]);
}

/// The waker is called as the process ends, and takes and frees all that is left of it.
#[test]
fn a_waker_polls_and_drops_the_handle_that_woke_it() {
    let (log, slot) = (Log::default(), Arc::new(Mutex::new(None)));
    let (own_log, own_slot) = (log.clone(), slot.clone());
    let waker = waker(move || {
        let handle: shajara::Process<String> = own_slot.lock().unwrap().take().unwrap();
        handle.cancel();
        own_log.push(block_on(handle).unwrap());
    });
    let ran = run(work!(|| {
        let mut handle = spawn!(|| "value".to_owned());
        let poll = Pin::new(&mut handle).poll(&mut Context::from_waker(&waker));
        assert!(poll.is_pending());
        *slot.lock().unwrap() = Some(handle);
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["value"]);
}

#[test]
fn a_process_drops_its_own_handle_and_the_value_is_freed_once() {
    let log = Log::default();
    let ran = run(work!(|| {
        branch!(|| {
            let (sender, receiver) = channel!();
            let handle = spawn!(|| {
                let receiver = receiver;
                let mut own: shajara::Process<_> = receiver.recv().await.unwrap();
                assert!(poll_once(&mut own).await.is_none());
                drop(own);
                Treasure::new(&log, "gold")
            });
            assert!(sender.try_send(handle).is_ok());
        })
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["free gold"]);
}

#[test]
fn waking_a_caller_gives_it_no_turn_while_its_child_lives() {
    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        let own: Waker = std::future::poll_fn(|context| context.waker().clone().into()).await;
        // It is in the queue already as it enters.
        own.wake_by_ref();
        branch!(|| {
            cede!();
            own.wake_by_ref();
            blocking!(|| own.wake_by_ref())?;
            sleep!(1ms);
            treasure.read();
            Ok(())
        })
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["read gold", "free gold"]);
}

#[test]
fn a_run_is_refused_inside_a_routine_and_may_borrow_on_a_blocking_thread() {
    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        let nested = || run(read_at_the_last(&treasure));
        assert!(catch_unwind(AssertUnwindSafe(nested)).is_err());
        log.push("refused");
        blocking!(nested)
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["refused", "read gold", "free gold"]);
}
