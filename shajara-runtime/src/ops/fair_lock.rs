//! An async lock that is granted in FIFO order.
//!
//! Unlocking hands the lock directly to the first waiter, so a newcomer cannot jump the queue.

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
    /// Whether the lock is held, or has been handed to a woken waiter.
    taken: bool,
    waiters: WaitList,
}

/// A position in the wait list, and then the held lock. Dropping the guard leaves the list, or
/// hands the lock to the next waiter.
pub(crate) struct FairLockGuard<'a> {
    lock: &'a FairLock,
    position: Option<WaitPosition>,
    holds: bool,
}

impl FairLock {
    pub(crate) fn new(tree: Arc<TreeHandle>) -> Self {
        let state = Mutex::default();
        Self { state, tree }
    }

    /// Acquires the lock, after every earlier caller has dropped its guard.
    pub(crate) async fn lock(&self) -> FairLockGuard<'_> {
        let mut guard = FairLockGuard {
            lock: self,
            position: None,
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
        if !state.taken || state.waiters.has_woken(self.position) {
            (state.taken, self.holds, self.position) = (true, true, None);
            return Poll::Ready(());
        }
        let previous = state.waiters.wait(&mut self.position, waiter, ());
        drop((state, previous));
        Poll::Pending
    }
}

impl Drop for FairLockGuard<'_> {
    fn drop(&mut self) {
        let mut state = self.lock.state.lock();
        if self.holds || state.waiters.has_woken(self.position) {
            let next = state.waiters.pop();
            state.taken = next.is_some();
            drop(state);
            if let Some((next, ())) = next {
                next.wake(&self.lock.tree);
            }
        } else {
            let waiter = state.waiters.leave(&mut self.position);
            drop((state, waiter));
        }
    }
}
