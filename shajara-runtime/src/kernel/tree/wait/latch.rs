//! A flag that is set once, and can be awaited by many.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::list::{WaitList, WaitPosition};
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::kernel::tree::schedule::{TreeHandle, Waiter, budgeted};

#[derive(Default)]
pub(crate) struct Latch {
    set: AtomicBool,
    /// For a cancel signal: whether user code has seen it set.
    seen: AtomicBool,
    waiters: Mutex<WaitList>,
    /// The tree whose processes are the likely waiters. By default it is one that never existed.
    pub(crate) tree: Arc<TreeHandle>,
}

impl Latch {
    pub(crate) fn new(tree: Arc<TreeHandle>) -> Arc<Self> {
        let (set, seen, waiters) = Default::default();
        Arc::new(Self {
            set,
            seen,
            waiters,
            tree,
        })
    }

    pub(crate) fn is_set(&self) -> bool {
        self.set.load(Acquire)
    }

    pub(crate) fn note_seen(&self) {
        self.seen.store(true, Release);
    }

    pub(crate) fn was_seen(&self) -> bool {
        self.seen.load(Acquire)
    }

    /// Sets the flag without waking the waiters, which would run user code. A call of `set` must
    /// follow.
    pub(crate) fn set_quietly(&self) {
        self.set.store(true, Release);
    }

    pub(crate) fn set(&self) {
        self.set_quietly();
        let waiters = self.waiters.lock().pop_all();
        waiters
            .into_iter()
            .for_each(|waiter| waiter.wake(&self.tree));
    }

    /// Wakes `waker` when the latch is set, unless the result has been dropped by then.
    pub(crate) fn notify(self: &Arc<Self>, waker: Waker) -> LatchWait {
        let (mut wait, waiter) = (self.wait(), Waiter::Waker(waker));
        self.waiters.lock().wait(&mut wait.place, waiter, ());
        if self.is_set() {
            self.set();
        }
        wait
    }

    pub(crate) fn wait(self: &Arc<Self>) -> LatchWait {
        LatchWait {
            latch: self.clone(),
            place: None,
        }
    }
}

pub(crate) struct LatchWait {
    pub(crate) latch: Arc<Latch>,
    place: Option<WaitPosition>,
}

impl Future for LatchWait {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { latch, place } = self.get_mut();
        budgeted(context, || {
            let waiter = Waiter::new(context, &latch.tree);
            let mut waiters = latch.waiters.lock();
            if latch.is_set() {
                return Poll::Ready(());
            }
            let previous = waiters.wait(place, waiter, ());
            drop((waiters, previous));
            Poll::Pending
        })
    }
}

impl Drop for LatchWait {
    fn drop(&mut self) {
        if self.place.is_some() {
            let waiter = self.latch.waiters.lock().leave(&mut self.place);
            drop(waiter);
        }
    }
}
