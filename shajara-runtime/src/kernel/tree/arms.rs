//! The tree's part in `all!`, `race!`, `each!` and `any!`.
//!
//! The primitive's entry, its driver, opens a scope for each arm and hears of each one's end.

use super::{Flags, ProcessKey, ScopeKey, Shape, State};
use crate::ScopeError;
use crate::failure::{Ending, Item};
use crate::raw::Task;
use crate::record::Cause;

slotmap::new_key_type! {
    /// The driver's own name for an arm.
    pub(crate) struct ArmKey;
}

/// What an arm's result does to the others.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contest {
    /// A failure fails the primitive.
    Every,
    /// So does a failure here, and a value cancels the other arms.
    First,
    /// Nothing: the driver decides.
    Success,
}

pub(crate) struct ArmEnd {
    pub(crate) key: ArmKey,
    /// Without one, the arm has a value. Only under `Contest::Success` does it hold failures.
    pub(crate) error: Option<ScopeError>,
    /// Whether it was cancelled because another arm won, before it had begun to fail.
    pub(crate) lost: bool,
}

impl State {
    pub(crate) fn start_arm(
        &mut self,
        driver: ProcessKey,
        task: Task,
        contest: Contest,
        key: ArmKey,
    ) {
        let entry = self.open_arm(driver, task, Shape::Arm { contest, key });
        self.schedule(entry);
    }

    /// Like `start_arm`, but the arm runs as soon as the driver suspends, with nothing in between.
    /// With `more`, the driver runs again after it, ahead of the other ready processes.
    pub(crate) fn start_arm_now(
        &mut self,
        driver: ProcessKey,
        task: Task,
        shape: Shape,
        more: bool,
    ) {
        let entry = self.open_arm(driver, task, shape);
        self.queue.give_back(entry);
        let flags = &mut self.processes[driver].flags;
        if more && !flags.intersects(Flags::QUEUED | Flags::STEERED) {
            *flags |= Flags::QUEUED;
            self.queue.push_front(driver);
        } else if more {
            self.schedule(driver);
        }
    }

    pub(crate) fn next_ended_arm(&mut self, driver: ProcessKey) -> Option<ArmEnd> {
        self.scopes[self.processes[driver].scope]
            .rare
            .as_mut()?
            .ended_arms
            .pop_front()
    }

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
                    .is_some_and(|key| self.processes[key].flags.contains(Flags::ERRING))
        })
    }

    pub(super) fn arm_decided(&mut self, arm: ScopeKey, contest: Contest) {
        if contest == Contest::First {
            self.cancel_arms(self.parent(arm).expect("an arm has a parent"), Some(arm));
        }
    }

    pub(super) fn arm_ended(&mut self, scope: ScopeKey, end: ArmEnd) {
        let first = self.scopes[scope].members.first;
        if let Some(driver) =
            first.filter(|&first| self.processes[first].flags.contains(Flags::ENTRY))
        {
            self.scopes[scope].rare().ended_arms.push_back(end);
            self.queue.give_back(driver);
        } else if let Some(error) = end.error.filter(ScopeError::has_failures) {
            // The driver has panicked, in the user's iterator or closure.
            let (process, fault) = (None, error.into_fault());
            self.fail(scope, Item { process, fault });
        }
    }

    /// `cancel!()`. Says whether the process must unwind by itself, being shielded from the result.
    pub(crate) fn cancel_own_scope(&mut self, key: ProcessKey) -> bool {
        let scope = self.home(key);
        let fresh = self.scopes[scope].stop.is_none();
        self.cancel_scope(scope, Cause::Cancel);
        if fresh
            && let Shape::Arm {
                contest: Contest::Every | Contest::First,
                ..
            } = self.scopes[scope].shape
        {
            // The primitive needs the arm's value, so this is a cancellation passed up (rule 18).
            let arm = ScopeError::new(
                self.scopes[scope].label.clone(),
                Ending::Canceled {
                    foreign_wait: false,
                },
                Vec::new(),
            );
            let (process, fault) = (None, arm.into_fault());
            self.fail(
                self.parent(scope).expect("an arm has a parent"),
                Item { process, fault },
            );
        }
        self.processes[key].flags.contains(Flags::SHIELDED)
    }
}
