//! The hook through which a tree tells of what happens in it.
//!
//! A tree has one list of observers, and each is told of every event. At most one of them is the
//! tree's *journal*, which keeps the events for a recording.
//!
//! The tree calls in here only for processes and scopes with the flag `OBSERVED`, so a tree with no
//! observer pays for one test of a word that it has already loaded.

mod event;
mod failures;
mod lifecycle;

use std::any::Any;

use super::deferred::DeferredAction;
use super::flags::Flags;
use super::{State, Tree};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::sync::Arc;
use crate::error::call_out;
use crate::kernel::task::ProcessKey;
use crate::sys::Stamp;

pub(crate) use self::event::{Activity, End, Event, Role, Severity, When};
pub(crate) use self::failures::Witness;

/// Is told what happens in a tree. It cannot change the tree.
pub(crate) trait Observer: Any + Send + Sync {
    /// Is called while the tree's state is borrowed, so it must run no user code. The tree drops
    /// what this returns once that is allowed. `tick` is a time in the driver's current tick, at
    /// least for `PollBegan`.
    fn observe(&self, event: Event<'_>, tick: Stamp) -> Option<Box<dyn Send>>;

    /// Is told, if it is a journal, of events of thin scopes that share one moment. It must run no user code.
    fn observe_together(&self, _: &[Option<Event<'_>>], _: When) {}

    /// Is called before each poll of a process. It may run user code.
    fn before_poll(&self, _: ProcessId, _: ScopeId) {}

    /// Is called after that poll, and after the frame's drop if it ended. It may run user code.
    fn after_poll(&self, _: ProcessId) {}

    /// Whether it exits the current `tracing` span after each poll, and enters it for the next.
    fn keeps_spans(&self) -> bool {
        false
    }

    /// Whether it is a journal. Only a tree with a journal describes its failures and times its
    /// polls. A journal runs no user code, and is not called before or after a poll.
    fn is_journal(&self) -> bool {
        false
    }

    /// Returns the observer that the trees under `process` inherit, if they inherit one.
    fn for_process(self: Arc<Self>, _process: ProcessId) -> Option<Arc<dyn Observer>> {
        None
    }

    /// Whether it observes the whole program, so that background work need not inherit it.
    fn is_of_program(&self) -> bool {
        false
    }
}

/// Tells each observer of `event`, and defers the drop of whatever they give up.
#[inline]
fn emit(
    observers: &[Arc<dyn Observer>],
    event: Event<'_>,
    tick: Stamp,
    deferred: &mut Vec<DeferredAction>,
) {
    for observer in observers {
        if let Some(leftover) = observer.observe(event, tick) {
            deferred.push(DeferredAction::Drop(leftover));
        }
    }
}

impl State {
    fn emit(&mut self, event: Event<'_>) {
        emit(&self.observers, event, self.now, &mut self.deferred);
    }

    #[inline]
    pub(crate) fn journal(&self) -> Option<&Arc<dyn Observer>> {
        self.observers.iter().find(|it| it.is_journal())
    }

    #[inline]
    pub(crate) fn is_recorded(&self) -> bool {
        self.journal().is_some()
    }
}

impl Tree {
    /// Runs one poll of a process between its observers' hooks.
    pub(crate) fn observe_poll<R>(
        &self,
        key: ProcessKey,
        flags: Flags,
        poll: impl FnOnce() -> R,
    ) -> R {
        let mut state = self.state.borrow_mut();
        let (process, scope) = (state.process_id(key), state.scope_id(state.scope_of(key)));
        if state.is_recorded() {
            state.stamp();
            state.emit(Event::PollBegan(process, flags.contains(Flags::CLEANING)));
        }
        drop(state);
        for observer in &self.observers {
            call_out(|| observer.before_poll(process, scope));
        }
        let result = poll();
        for observer in &self.observers {
            call_out(|| observer.after_poll(process));
        }
        result
    }
}
