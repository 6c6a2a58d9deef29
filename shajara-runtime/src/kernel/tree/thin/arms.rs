//! Thin arms, which their coordinator polls in the order in which they started (rule 4).

use std::task::Context;

use super::journal::FirstPoll;
use super::{Step, ThinKind, ThinPoll};
use crate::kernel::task::Task;
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::{ArmEnd, Tree, with_running};
use crate::sys::executor;

/// What a coordinator finds when it asks for the end of an arm.
pub(crate) enum NextArm {
    Ended(ArmEnd),
    /// Every arm waits.
    Pending,
    /// As [`Step::Promoted`].
    Promoted,
}

impl ThinPoll<'_> {
    /// Whether arms may run ahead of the queue, and no process is in it.
    #[inline]
    pub(crate) fn is_alone(&self) -> bool {
        let is_empty = |tree: &Tree| tree.state.borrow().queue.is_empty();
        self.scopes.may_wait && self.base.tree().is_none_or(is_empty)
    }

    /// Whether an arm of the running coordinator has won, or that has failed or been cancelled.
    #[inline]
    pub(crate) fn has_stopped(&self) -> bool {
        let coordinator = self.running.get();
        coordinator.has_winner.get() || coordinator.stop.get().is_some()
    }

    /// Opens an arm that has its first poll in [`next_arm`](Self::next_arm), or gives the task back.
    #[inline]
    pub(crate) fn add_arm(&self, task: Task, kind: ThinKind) -> Result<(), Task> {
        let (scopes, coordinator) = (self.scopes, self.running.get());
        let may_be_thin = scopes.may_wait && poll_flags::may_poll_in_place();
        let Some(arm) = may_be_thin.then(|| scopes.vacancy(coordinator)).flatten() else {
            return Err(task);
        };
        scopes.add(coordinator, arm, kind);
        if let Some(journal) = &scopes.journal {
            journal.note_opening(coordinator, arm, &task, FirstPoll::Later);
        }
        arm.put_task(task);
        Ok(())
    }

    /// Polls the running coordinator's arms until one ends. Each gets one poll between two results of
    /// `Pending`.
    #[inline(always)]
    pub(crate) fn next_arm(&self, context: &mut Context<'_>) -> NextArm {
        let coordinator = self.running.get();
        let (mut polled, mut position) = (coordinator.polled_arms.get(), 0);
        for arm in coordinator.children() {
            position += 1;
            if position <= polled {
                continue;
            }
            let ThinKind::Arm(mode, key) = arm.kind.get() else {
                unreachable!("a coordinator has only arms");
            };
            let (error, lost) = (None, arm.stop.get().is_some());
            let step = if lost {
                self.drop_arm(coordinator, arm)
            } else {
                share_budget(self.resume(Some(coordinator), arm, PollFlags::empty(), context))
            };
            match step {
                Step::Ended => return NextArm::Ended(ArmEnd { key, error, lost }),
                Step::Promoted => return NextArm::Promoted,
                Step::Suspended => polled += 1,
                Step::Failed => return NextArm::Ended(self.end_of_failed_arm(mode, key)),
            }
            coordinator.polled_arms.set(polled);
        }
        coordinator.polled_arms.set(0);
        NextArm::Pending
    }
}

/// Promotes arms of which one has spent the executor's budget. In their fixed order, it would spend it
/// again at each poll, and starve the later ones (rule 7).
#[inline(always)]
pub(super) fn share_budget(step: Step) -> Step {
    if step == Step::Suspended && executor::is_budget_spent() {
        return promote_for_budget();
    }
    step
}

#[cold]
fn promote_for_budget() -> Step {
    with_running(|state, _| state.check_executor_budget());
    Step::Promoted
}
