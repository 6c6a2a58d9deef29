//! Thin arms, which their coordinator polls in the order in which they started (rule 4).

use std::task::Context;

use super::journal::FirstPoll;
use super::{Place, Step, ThinKind, ThinPoll, ThinScopes};
use crate::kernel::task::Task;
use crate::kernel::tree::schedule::poll_flags;
use crate::kernel::tree::{ArmEnd, ArmKey, with_running};
use crate::sys::executor;

/// What a coordinator finds when it asks for the end of an arm.
pub(crate) enum NextArm {
    Ended(ArmEnd),
    /// Every arm waits.
    Pending,
    /// As [`Step::Promoted`].
    Promoted,
}

impl ThinScopes {
    /// The running coordinator's next arm to poll, with its key and whether it has lost. After the last,
    /// they begin again.
    #[inline(always)]
    fn due_arm(&mut self) -> Option<(Place, ArmKey, bool)> {
        let coordinator = self.at(self.running);
        let next = match coordinator.polled_arm {
            Some(polled) => self.at(polled).next_arm,
            None => coordinator.first_child,
        };
        let Some(place) = next else {
            self.running_mut().polled_arm = None;
            return None;
        };
        let arm = self.at(place);
        let ThinKind::Arm(_, key) = arm.kind else {
            unreachable!("a coordinator has only arms");
        };
        Some((place, key, arm.stop.is_some()))
    }
}

impl ThinPoll<'_> {
    /// Opens an arm that has its first poll in [`next_arm`](Self::next_arm), or gives the task back.
    #[inline]
    pub(crate) fn add_arm(&self, task: Task, kind: ThinKind) -> Result<(), Task> {
        let mut scopes = self.scopes.borrow_mut();
        if !(scopes.may_wait && scopes.has_room() && poll_flags::may_poll_in_place()) {
            return Err(task);
        }
        let place = scopes.add(kind);
        if scopes.is_recorded() {
            scopes.record_opening(place, &task.label(), FirstPoll::Later);
        }
        scopes.at_mut(place).task = Some(task);
        Ok(())
    }

    /// Polls the running coordinator's arms until one ends. Each gets one poll between two results of
    /// `Pending`.
    pub(crate) fn next_arm(&self, context: &mut Context<'_>) -> NextArm {
        loop {
            let Some((place, key, lost)) = self.scopes.borrow_mut().due_arm() else {
                return NextArm::Pending;
            };
            let step = if lost {
                self.drop_scope(place)
            } else {
                share_budget(self.resume(place, context))
            };
            let error = None;
            match step {
                Step::Ended => return NextArm::Ended(ArmEnd { key, error, lost }),
                Step::Promoted => return NextArm::Promoted,
                Step::Suspended => self.scopes.borrow_mut().running_mut().polled_arm = Some(place),
            }
        }
    }
}

/// Promotes arms of which one has spent the executor's budget. In their fixed order, it would spend it
/// again at each poll, and starve the later ones (rule 7).
#[inline(always)]
pub(super) fn share_budget(step: Step) -> Step {
    if step == Step::Suspended && executor::is_budget_spent() {
        with_running(|state, _| state.check_executor_budget());
        return Step::Promoted;
    }
    step
}
