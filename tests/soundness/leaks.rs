//! Skipping a destructor, by `mem::forget` or a cycle, and keeping things past their scope.

use std::cell::RefCell;
use std::mem::forget;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::{future, thread};

use futures_lite::future::{block_on, poll_once};
use shajara::prelude::*;
use shajara::{Process, launch};
use shajara_tests::Log;

use super::{Treasure, read_at_the_last, run};

#[test]
fn a_scope_waits_for_a_process_whose_handle_was_leaked() {
    struct Cycle(RefCell<Option<(Rc<Cycle>, Process<()>)>>);

    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        branch!(|| {
            forget(spawn!(read_at_the_last(&treasure)));
            forget(daemon!(read_at_the_last(&treasure)));
            let cycle = Rc::new(Cycle(RefCell::new(None)));
            let handle = spawn!(read_at_the_last(&treasure));
            cycle.0.replace(Some((cycle.clone(), handle)));
        })
    }));
    ran.unwrap();
    assert_eq!(
        log.take(),
        ["read gold", "read gold", "read gold", "free gold"]
    );
}

#[test]
fn a_leaked_resource_is_released_with_its_scope() {
    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        branch!(|| {
            forget(resource!(|provider| {
                defer!(treasure.read());
                provider.provide(&treasure).await
            }));
            cede!();
        })
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["read gold", "free gold"]);
}

#[test]
fn a_leaked_routine_never_starts() {
    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        forget(read_at_the_last(&treasure).boxed());
        drop(treasure);
        sleep!(2min);
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["free gold"]);
}

/// The channel's scope revokes it long after the borrow has ended, and must not touch the messages.
#[test]
fn the_messages_of_a_leaked_channel_are_left_alone() {
    let log = Log::default();
    let ran = run(work!(|| {
        {
            let treasure = Treasure::new(&log, "gold");
            let message = || super::OnDrop(|| treasure.read());
            let (buffered, rendezvous) = (channel!(), channel!(0));
            let (settle, promise) = future!();
            assert!(buffered.0.try_send(message()).is_ok());
            assert!(settle.settle(message()));
            let mut offer = rendezvous.0.send(message());
            assert!(poll_once(&mut offer).await.is_none());
            forget(offer);
            forget((buffered, rendezvous, settle, promise));
        }
        cede!();
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["free gold"]);
}

#[test]
fn a_launch_that_is_leaked_halfway_keeps_its_frames() {
    let (log, (sender, receiver)) = (Log::default(), tokio::sync::oneshot::channel::<()>());
    let inner = log.clone();
    let mut launched = launch(work!(move || {
        let treasure = Treasure::new(&inner, "gold");
        branch!(|| {
            treasure.read();
            let _ = receiver.await;
            treasure.read();
        })
    }));
    let mut context = Context::from_waker(Waker::noop());
    while log.take().is_empty() {
        assert!(Pin::new(&mut launched).poll(&mut context).is_pending());
    }
    forget(launched);
    assert_eq!(sender.send(()), Ok(()));
    assert_eq!(log.take(), [""; 0]);
}

#[test]
fn a_handle_gives_its_value_on_another_thread_after_the_tree_has_gone() {
    let log = Log::default();
    let handles = run(work!(|| {
        branch!(|| {
            let kept = spawn!(|| Treasure::new(&log, "kept"));
            (kept, spawn!(|| Treasure::new(&log, "unread")))
        })
    }));
    let (kept, unread) = handles.unwrap();
    thread::scope(|threads| {
        threads.spawn(|| {
            kept.cancel();
            block_on(kept).unwrap().read();
            drop(unread);
        });
    });
    assert_eq!(log.take(), ["read kept", "free kept", "free unread"]);
}

#[test]
fn a_waker_does_nothing_once_its_process_or_its_tree_has_gone() {
    let (log, wakers) = (Log::default(), Mutex::new(Vec::new()));
    let keep = || {
        future::poll_fn(|context| {
            wakers.lock().unwrap().push(context.waker().clone());
            Poll::Ready(())
        })
    };
    let wake = || wakers.lock().unwrap().iter().for_each(Waker::wake_by_ref);
    let ran = run(work!(|| {
        branch!(keep())?;
        // This one takes the slot of the one before.
        let polled = future::poll_fn(|_| {
            log.push("polled");
            Poll::<()>::Pending
        });
        race!(polled, || {
            wake();
            blocking!(wake)?;
            sleep!(1ms);
            Ok(())
        })
    }));
    ran.unwrap();
    wake();
    assert_eq!(log.take(), ["polled"]);
}

#[test]
fn a_primitive_in_an_arm_of_select_keeps_its_borrows() {
    let log = Log::default();
    let ran = run(work!(|| {
        let treasure = Treasure::new(&log, "gold");
        tokio::select! {
            biased;
            () = future::pending() => unreachable!(),
            timed = future::ready(timeout!(1ms, read_at_the_last(&treasure))) => {
                assert!(timed.unwrap_err().is_timeout());
                branch!(read_at_the_last(&treasure))
            }
        }
    }));
    ran.unwrap();
    assert_eq!(log.take(), ["read gold", "read gold", "free gold"]);
}
