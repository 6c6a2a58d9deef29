//! A line that lets one waiter through at a time, first come first served.

use std::future::poll_fn;
use std::task::{Context, Poll};

use crate::base::sync::{Arc, Mutex};
use crate::kernel::{TreeHandle, WaitList, WaitPosition, Waiter, budgeted};

pub(crate) struct FairLock {
    state: Mutex<LockState>,
    tree: Arc<TreeHandle>,
}

#[derive(Default)]
struct LockState {
    /// Whether someone is through, or has been woken to come through.
    taken: bool,
    waiters: WaitList,
}

/// A place in the line, and then the right of way. Dropping it passes either on.
pub(crate) struct FairLockGuard<'a> {
    lock: &'a FairLock,
    place: Option<WaitPosition>,
    holds: bool,
}

impl FairLock {
    pub(crate) fn new(tree: Arc<TreeHandle>) -> Self {
        let state = Mutex::default();
        Self { state, tree }
    }

    /// Waits until all who came earlier have dropped their tickets.
    pub(crate) async fn lock(&self) -> FairLockGuard<'_> {
        let mut guard = FairLockGuard {
            lock: self,
            place: None,
            holds: false,
        };
        poll_fn(|context| budgeted(context, || guard.poll(context))).await;
        guard
    }
}

impl FairLockGuard<'_> {
    fn poll(&mut self, context: &Context<'_>) -> Poll<()> {
        let waiter = Waiter::new(context, &self.lock.tree);
        let mut state = self.lock.state.lock();
        if !state.taken || state.waiters.has_woken(self.place) {
            (state.taken, self.holds, self.place) = (true, true, None);
            return Poll::Ready(());
        }
        let previous = state.waiters.wait(&mut self.place, waiter, ());
        drop((state, previous));
        Poll::Pending
    }
}

impl Drop for FairLockGuard<'_> {
    fn drop(&mut self) {
        let mut state = self.lock.state.lock();
        if self.holds || state.waiters.has_woken(self.place) {
            let next = state.waiters.pop();
            state.taken = next.is_some();
            drop(state);
            if let Some((next, ())) = next {
                next.wake(&self.lock.tree);
            }
        } else {
            let waiter = state.waiters.leave(&mut self.place);
            drop((state, waiter));
        }
    }
}
