//! The tree's part in `all!`, `race!`, `each!` and `any!`.
//!
//! The combinator's entry process, its coordinator, opens a scope for each arm and is told when
//! each one ends. `bare.rs` has the items that start without one.

use super::State;
use super::cancel::Cause;
use super::deferred::DeferredAction;
use super::flags::Flags;
use crate::error::{ScopeError, StopReason};
use crate::kernel::task::{ProcessKey, ScopeKey};

/// What an arm's result does to the others.
#[derive(Clone, Copy, PartialEq)]
pub enum ArmMode {
    /// A failure fails the combinator.
    Every,
    /// A failure fails the combinator, and a value cancels the other arms.
    First,
    /// A value cancels the other arms, and a failure is left to the coordinator.
    Success,
    /// Neither a value nor a failure disturbs the other arms, and a failure is reported.
    Alone,
}

impl ArmMode {
    /// Whether an arm's failure fails the combinator.
    pub(crate) fn fails_combinator(self) -> bool {
        matches!(self, Self::Every | Self::First)
    }

    /// Whether the first arm with a value cancels the others.
    pub(super) fn has_winner(self) -> bool {
        matches!(self, Self::First | Self::Success)
    }
}

/// The number by which a coordinator knows an arm.
pub(crate) type ArmKey = u64;

pub(crate) struct ArmEnd {
    pub(crate) key: ArmKey,
    /// `None` if the arm has a value, or is a thin one that has lost. The error holds failures only under
    /// `Success` and `Alone`.
    pub(crate) error: Option<ScopeError>,
    /// Whether it was cancelled because another arm won, before it had begun to fail. A thin arm counts as
    /// lost whatever has cancelled it, and if it has failed its combinator.
    pub(crate) lost: bool,
}

impl State {
    /// Cancels every arm of a combinator's scope except `winner`.
    fn cancel_arms(&mut self, scope: ScopeKey, winner: ScopeKey) {
        let mut next = self.scopes[scope].members.first;
        while let Some(key) = next {
            next = self.processes[key].links.next;
            if let Some(arm) = self.child(key).filter(|&arm| arm != winner) {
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
        if mode.has_winner() {
            let parent = self.parent(arm).expect("an arm has a parent");
            self.scopes[parent].cold().winner = Some(arm);
            if mode == ArmMode::Success {
                self.stop_reading(parent);
            }
            self.cancel_arms(parent, arm);
        }
    }

    /// Has an `any!` let go of its source, as a cancellation would: the coordinator drops a stream,
    /// and the scope's signal stops a flow.
    fn stop_reading(&mut self, scope: ScopeKey) {
        if let Some(coordinator) = self.coordinator(scope) {
            self.schedule(coordinator);
        }
        let signal = self.scopes[scope].cold().cancel_signal.clone();
        self.deferred.extend(signal.map(DeferredAction::Notify));
    }

    /// Whether the process's combinator has been cancelled, has failed or has its winner.
    #[inline]
    pub(crate) fn has_stopped(&self, coordinator: ProcessKey) -> bool {
        let scope = &self.scopes[self.processes[coordinator].scope];
        scope.stop.is_some() || (scope.cold.as_ref()).is_some_and(|cold| cold.winner.is_some())
    }

    /// Cancels the entry of an item that came after its combinator had stopped. The entry still
    /// reaches the `defer!`s ahead of its first wait (rule 9).
    #[cold]
    pub(crate) fn cancel_late_item(&mut self, entry: ProcessKey) {
        // The arm has been cancelled already, unless another has won.
        self.cancel_scope(self.processes[entry].scope, Cause::Lost);
        self.processes[entry].flags |= Flags::UNSTARTED;
    }

    /// The entry of a combinator's scope, until it has ended.
    pub(super) fn coordinator(&self, scope: ScopeKey) -> Option<ProcessKey> {
        let first = self.scopes[scope].members.first;
        first.filter(|&first| self.processes[first].flags.contains(Flags::ENTRY))
    }

    pub(super) fn arm_ended(&mut self, scope: ScopeKey, end: ArmEnd) {
        if let Some(coordinator) = self.coordinator(scope) {
            self.scopes[scope].cold().ended_arms.push_back(end);
            if self.starting_item.is_some() && self.processes[coordinator].task.is_none() {
                // It is giving the item its first poll, which goes on with whatever runs next.
                self.schedule_first(coordinator);
            } else {
                self.queue.run_next(coordinator);
            }
        } else if let Some(error) = end.error.filter(ScopeError::has_failures) {
            // The coordinator has panicked, in the user's iterator or closure.
            self.fail(scope, error.into());
        }
    }

    /// Cancels the process's own scope, for `cancel!()`. Returns whether the process is shielded
    /// from that cancellation, and so must unwind by itself.
    pub(crate) fn cancel_own_scope(&mut self, key: ProcessKey) -> bool {
        let scope = self.scope_of(key);
        let fresh = self.scopes[scope].stop.is_none();
        self.cancel_scope(scope, Cause::Cancel);
        if fresh && self.scopes[scope].kind.fails_parent() {
            // The combinator needs the arm's value, so this is a cancellation passed up (rule 18).
            let foreign_wait = false;
            let error = self.error_of(scope, StopReason::Canceled { foreign_wait }, Vec::new());
            let parent = self.parent(scope).expect("an arm has a parent");
            self.fail(parent, error.into());
        }
        self.processes[key].flags.contains(Flags::SHIELDED)
    }
}
