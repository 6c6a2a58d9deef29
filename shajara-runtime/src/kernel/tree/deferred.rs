//! What a change to the state leaves for later, because it runs user code.

use std::mem;
use std::task::Waker;

use super::scope::Rare;
use super::{ScopeKey, State, Tree};
use crate::ScopeError;
use crate::failure::{call_out, report};
use crate::handle::Latch;
use crate::schedule::Inbox;
use crate::sync::Arc;

pub(crate) enum Chore {
    Wake(Waker),
    /// Wake those who wait for a signal that has been set.
    Announce(Arc<Latch>),
    /// Let go of what a scope holds, and then let it converge.
    Release(ScopeKey),
    Report(ScopeError),
    /// Cancel the root of a `parallel!` tree.
    CancelSubtree(Arc<Inbox>),
    #[cfg(feature = "tracing")]
    Close(tracing::Span),
}

impl Rare {
    /// Whether there is anything to release, the first time that it is asked.
    pub(super) fn begin_release(&mut self) -> bool {
        let holds = self.owner.is_some() || self.guard.is_some() || self.steering.is_some();
        holds && !mem::replace(&mut self.released, true)
    }
}

impl State {
    #[cold]
    pub(super) fn wake_later(&mut self, waker: Waker) {
        self.chores.push(Chore::Wake(waker));
    }
}

impl Tree {
    #[cold]
    pub(crate) fn do_chores(&self) {
        loop {
            let chores = mem::take(&mut self.state.borrow_mut().chores);
            if chores.is_empty() {
                return;
            }
            for chore in chores {
                match chore {
                    Chore::Wake(waker) => call_out(|| waker.wake()),
                    Chore::Announce(signal) => call_out(|| signal.set()),
                    Chore::Release(scope) => self.release(scope),
                    Chore::Report(error) => report(error),
                    Chore::CancelSubtree(inbox) => inbox.cancel_root(),
                    #[cfg(feature = "tracing")]
                    Chore::Close(span) => call_out(|| drop(span)),
                }
            }
        }
    }

    fn release(&self, scope: ScopeKey) {
        let mut state = self.state.borrow_mut();
        let rare = state.scopes[scope].rare();
        let (owner, guard) = (rare.owner.take(), rare.guard.take());
        let scheduler = rare
            .steering
            .as_mut()
            .and_then(|steering| steering.scheduler.take());
        drop(state);
        for handle in owner.iter().flat_map(|owner| owner.end()) {
            call_out(|| handle.revoke());
        }
        self.drop_for(scope, guard);
        self.drop_for(scope, scheduler);
        self.state.borrow_mut().settle(scope);
    }
}
