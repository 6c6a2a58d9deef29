//! Actions that a change to the state postpones, because they run user code and the state is
//! borrowed.

use std::mem;
use std::task::Waker;

use super::schedule::TreeHandle;
use super::scope::ColdScope;
use super::wait::Latch;
use super::{State, Tree};
use crate::base::sync::Arc;
use crate::error::{ScopeError, call_out, report};
use crate::kernel::task::ScopeKey;

pub(crate) enum DeferredAction {
    Wake(Waker),
    /// Wake the waiters of a cancel signal that has been set.
    Notify(Arc<Latch>),
    /// Revoke a scope's handles and drop its user values, and then let it converge.
    Release(ScopeKey),
    Report(ScopeError),
    /// Cancel the roots of a process's trees on other threads.
    CancelSubtrees(Arc<TreeHandle>),
    /// Drop a value that an observer has given up.
    Drop(Box<dyn Send>),
}

impl ColdScope {
    /// Returns whether there is anything to release. Later calls return false.
    pub(super) fn begin_release(&mut self) -> bool {
        let holds = self.owner.is_some() || self.guard.is_some() || self.custom.is_some();
        holds && !mem::replace(&mut self.released, true)
    }
}

impl State {
    #[cold]
    pub(super) fn wake_later(&mut self, waker: Waker) {
        self.deferred.push(DeferredAction::Wake(waker));
    }
}

impl Tree {
    #[cold]
    pub(crate) fn run_deferred(&self) {
        loop {
            let deferred = mem::take(&mut self.state.borrow_mut().deferred);
            if deferred.is_empty() {
                return;
            }
            for action in deferred {
                match action {
                    DeferredAction::Wake(waker) => call_out(|| waker.wake()),
                    DeferredAction::Notify(signal) => call_out(|| signal.set()),
                    DeferredAction::Release(scope) => self.release(scope),
                    DeferredAction::Report(error) => report(error),
                    DeferredAction::CancelSubtrees(subtrees) => subtrees.cancel_root(),
                    DeferredAction::Drop(value) => call_out(|| drop(value)),
                }
            }
        }
    }

    fn release(&self, scope: ScopeKey) {
        let mut state = self.state.borrow_mut();
        let label = state.scopes[scope].label.clone();
        let cold = state.scopes[scope].cold();
        let (owner, guard) = (cold.owner.take(), cold.guard.take());
        let scheduler = cold
            .custom
            .as_mut()
            .and_then(|custom| custom.scheduler.take());
        drop(state);
        for handle in owner.into_iter().flat_map(|owner| owner.end(&label)) {
            call_out(|| handle.revoke(&label));
        }
        self.drop_for(scope, guard);
        self.drop_for(scope, scheduler);
        self.state.borrow_mut().settle(scope);
    }
}
