//! An `Err` that leaves the routines of a thin frame, and may fail its scope (rules 15 and 43).
//!
//! A scope whose entry has returned has no other process to cancel, so its failure is only a result for its
//! caller. That of an arm may also drop the other arms. Any failure that starts cleanup, has others behind
//! it, or is recorded goes to the tree instead.

use std::cell::Cell;
use std::ptr;

use super::{Step, ThinKind, ThinPoll, ThinScope};
use crate::base::label::Label;
use crate::error::{NodeItem, PartialTrace, ScopeError, StopReason};
use crate::kernel::task::ProcessKey;
use crate::kernel::tree::traces::CallTraces;
use crate::kernel::tree::{ArmEnd, ArmKey, ArmMode, Cause, Flags, State, running};

/// How a thin scope has failed. It is kept while the frame is dropped, which may still promote the scope.
pub(in crate::kernel::tree) enum ThinFailure {
    Error(NodeItem),
    /// An arm has failed the coordinator that has this label.
    OfArm(Label, NodeItem),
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

    /// Whether the running frame's scope can fail, and stay thin.
    pub(in crate::kernel::tree) fn may_fail(&self) -> bool {
        let scope = self.running.get();
        match scope.kind.get() {
            // The first poll of an item gives its coordinator only a value.
            ThinKind::Arm(..) => scope.waits.get() > 0,
            ThinKind::TailCall => false,
            _ => true,
        }
    }

    /// Whether that scope has a caller to receive an error. The root of a launch has none.
    pub(in crate::kernel::tree) fn has_caller(&self) -> bool {
        self.base.is_process() || !ptr::eq(self.running.get(), &self.scopes.root)
    }

    /// Fails the scope of the running frame, which has returned and [may fail](Self::may_fail).
    pub(in crate::kernel::tree) fn fail(&self, failure: ThinFailure) {
        self.running.get().cold().failure = Some(failure);
    }

    /// Returns the step of a scope that has failed, and has just been removed.
    #[cold]
    pub(super) fn leave_error(&self, scope: &ThinScope) -> Step {
        let (label, item) = match scope.cold().failure.take() {
            Some(ThinFailure::Error(item)) => {
                (item.process.clone().expect("its entry has failed it"), item)
            }
            Some(ThinFailure::OfArm(label, item)) => (label, item),
            Some(ThinFailure::Value) | None => return Step::Ended,
        };
        let error = ScopeError::new(label, StopReason::Failed, vec![item]);
        self.scopes.error.set(Some(error));
        Step::Failed
    }

    /// Takes the error of the child scope whose step was [`Step::Failed`].
    pub(in crate::kernel::tree) fn take_error(&self) -> Option<ScopeError> {
        self.scopes.error.take()
    }

    /// Gives the error of such an arm to the running coordinator, or else fails that with it.
    #[cold]
    pub(super) fn end_of_failed_arm(&self, mode: ArmMode, key: ArmKey) -> ArmEnd {
        let (mut error, lost) = (self.take_error(), mode.fails_combinator());
        if let Some(error) = error.take_if(|_| lost) {
            self.running.get().stop.set(Some(Cause::Failure));
            self.fail(ThinFailure::OfArm(running::label(), error.into()));
        }
        ArmEnd { key, error, lost }
    }
}

impl ThinScope {
    #[inline(always)]
    pub(super) fn has_failed(&self) -> bool {
        self.if_cold(|cold| cold.failure.is_some())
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
            ThinFailure::OfArm(_, item) => self.fail(self.processes[entry].scope, item),
            ThinFailure::Value => self.begin_failing(entry),
        }
    }
}
