//! The tree's part in `all!`, `race!`, `each!` and `any!`.
//!
//! The primitive's entry, its driver, opens a scope for each arm and hears of each one's end.

use super::State;
use super::cancel::Cause;
use super::flags::Flags;
use super::scope::ScopeKind;
use crate::error::{NodeItem, ScopeError, StopReason};
use crate::kernel::raw::{ProcessKey, ScopeKey};

slotmap::new_key_type! {
    /// The driver's own name for an arm.
    pub(crate) struct ArmKey;
}

/// What an arm's result does to the others.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ArmMode {
    /// A failure fails the primitive.
    Every,
    /// So does a failure here, and a value cancels the other arms.
    First,
    /// Nothing: the driver decides.
    Success,
}

pub(crate) struct ArmEnd {
    pub(crate) key: ArmKey,
    /// Without one, the arm has a value. Only under `ArmMode::Success` does it hold failures.
    pub(crate) error: Option<ScopeError>,
    /// Whether it was cancelled because another arm won, before it had begun to fail.
    pub(crate) lost: bool,
}

impl State {
    /// Cancels the arms of a primitive's scope, but for `winner`.
    pub(crate) fn cancel_arms(&mut self, scope: ScopeKey, winner: Option<ScopeKey>) {
        let mut next = self.scopes[scope].members.first;
        while let Some(key) = next {
            next = self.processes[key].links.next;
            if let Some(arm) = self.child(key).filter(|&arm| Some(arm) != winner) {
                let cause = if self.is_failing(arm) {
                    Cause::Failure
                } else {
                    Cause::Lost
                };
                self.cancel_scope(arm, cause);
            }
        }
    }

    /// Whether the arm's work, or a scope that it waits for, has failed and is only cleaning up.
    fn is_failing(&self, arm: ScopeKey) -> bool {
        let oldest = |scope: ScopeKey| self.scopes[scope].members.first;
        std::iter::successors(Some(arm), |&scope| self.child(oldest(scope)?)).any(|scope| {
            self.scopes[scope].stop == Some(Cause::Failure)
                || oldest(scope)
                    .is_some_and(|key| self.processes[key].flags.contains(Flags::RETURNING_ERR))
        })
    }

    pub(super) fn arm_decided(&mut self, arm: ScopeKey, mode: ArmMode) {
        if mode == ArmMode::First {
            self.cancel_arms(self.parent(arm).expect("an arm has a parent"), Some(arm));
        }
    }

    pub(super) fn arm_ended(&mut self, scope: ScopeKey, end: ArmEnd) {
        let first = self.scopes[scope].members.first;
        if let Some(coordinator) =
            first.filter(|&first| self.processes[first].flags.contains(Flags::ENTRY))
        {
            self.scopes[scope].cold().ended_arms.push_back(end);
            self.queue.run_next(coordinator);
        } else if let Some(error) = end.error.filter(ScopeError::has_failures) {
            // The driver has panicked, in the user's iterator or closure.
            let (process, failure) = (None, error.into_raw());
            self.fail(scope, NodeItem { process, failure });
        }
    }

    /// `cancel!()`. Says whether the process must unwind by itself, being shielded from the result.
    pub(crate) fn cancel_own_scope(&mut self, key: ProcessKey) -> bool {
        let scope = self.scope_of(key);
        let fresh = self.scopes[scope].stop.is_none();
        self.cancel_scope(scope, Cause::Cancel);
        if fresh
            && let ScopeKind::Arm {
                mode: ArmMode::Every | ArmMode::First,
                ..
            } = self.scopes[scope].kind
        {
            // The primitive needs the arm's value, so this is a cancellation passed up (rule 18).
            let arm = ScopeError::new(
                self.scopes[scope].label.clone(),
                StopReason::Canceled {
                    foreign_wait: false,
                },
                Vec::new(),
            );
            let (process, failure) = (None, arm.into_raw());
            self.fail(
                self.parent(scope).expect("an arm has a parent"),
                NodeItem { process, failure },
            );
        }
        self.processes[key].flags.contains(Flags::SHIELDED)
    }
}
