//! An `Err` that leaves the routines of a thin frame, and may fail its scope (rules 15 and 43).
//!
//! A scope whose entry has returned has no other process to cancel, so its failure is only a result for its
//! caller. Any failure that cancels something, has others behind it, or is recorded goes to the tree instead.

use std::cell::Cell;
use std::ptr;

use super::{Step, ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::error::{NodeItem, PartialTrace, ScopeError, StopReason};
use crate::kernel::task::ProcessKey;
use crate::kernel::tree::traces::CallTraces;
use crate::kernel::tree::{Flags, State};

/// How a thin scope has failed. It is kept while the frame is dropped, which may still promote the scope.
pub(in crate::kernel::tree) enum ThinFailure {
    Error(NodeItem),
    /// The entry is an async routine, whose `Err` is its value.
    Value,
}

impl ThinPoll<'_> {
    /// The trace of the failure that is on its way out of a frame.
    pub(in crate::kernel::tree) fn pending_trace(&self) -> &Cell<Option<PartialTrace>> {
        self.base
            .tree()
            .map_or(&self.scopes.trace, |tree| &tree.trace)
    }

    /// Calls `change` with the traces of the `Err`s that calls have given to the running frame. None has marks.
    pub(in crate::kernel::tree) fn with_traces<R>(
        &self,
        change: impl FnOnce(&mut CallTraces) -> R,
    ) -> R {
        change(&mut self.running.get().cold().traces)
    }

    /// Whether a failure of the running frame's scope would cancel no other scope.
    pub(in crate::kernel::tree) fn fails_alone(&self) -> bool {
        let scope = self.running.get();
        match scope.kind.get() {
            // The first poll of an item gives its coordinator only a value.
            ThinKind::Arm(mode, _) => !mode.fails_combinator() && scope.waits.get() > 0,
            ThinKind::TailCall => false,
            _ => true,
        }
    }

    /// Whether that scope has a caller to receive an error. The root of a launch has none.
    pub(in crate::kernel::tree) fn has_caller(&self) -> bool {
        self.base.is_process() || !ptr::eq(self.running.get(), &self.scopes.root)
    }

    /// Fails the scope of the running frame, which has returned and [fails alone](Self::fails_alone).
    pub(in crate::kernel::tree) fn fail(&self, failure: ThinFailure) {
        self.running.get().cold().failure = Some(failure);
    }

    /// Returns the step of a scope that has failed, and has just been removed.
    #[cold]
    pub(super) fn leave_error(&self, scope: &ThinScope) -> Step {
        let Some(ThinFailure::Error(item)) = scope.cold().failure.take() else {
            return Step::Ended;
        };
        let label = item.process.clone().expect("its entry has failed it");
        let error = ScopeError::new(label, StopReason::Failed, vec![item]);
        self.scopes.error.set(Some(error));
        Step::Failed
    }

    /// Takes the error of the child scope whose step was [`Step::Failed`].
    pub(in crate::kernel::tree) fn take_error(&self) -> Option<ScopeError> {
        self.scopes.error.take()
    }
}

impl ThinScope {
    #[inline(always)]
    pub(super) fn has_failed(&self) -> bool {
        self.if_cold(|cold| cold.failure.is_some())
    }
}

impl ThinScopes {
    /// The step of a scope that has ended, for a caller that did not poll it then.
    #[inline(never)]
    pub(super) fn step_of_ended(&self) -> Step {
        let error = self.error.take();
        let step = if error.is_some() {
            Step::Failed
        } else {
            Step::Ended
        };
        self.error.set(error);
        step
    }
}

impl State {
    /// Repeats the failure of a thin scope, now that its entry is this process.
    pub(super) fn repeat_failure(&mut self, entry: ProcessKey, failure: ThinFailure) {
        match failure {
            ThinFailure::Error(item) => {
                self.processes[entry].flags |= Flags::FAILED;
                self.fail(self.processes[entry].scope, item);
            }
            ThinFailure::Value => self.begin_failing(entry),
        }
    }
}
