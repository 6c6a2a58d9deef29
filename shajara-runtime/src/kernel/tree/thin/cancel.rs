//! Cancels thin scopes that have no cleanup, which only drops their frames (rules 9 and 10).

use std::iter;

use super::{Place, ROOT, Step, ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::kernel::tree::schedule::PollFlags;
use crate::kernel::tree::{ArmMode, Cause};

impl ThinScopes {
    /// Whether a `defer!` guards any frame.
    #[inline]
    pub(crate) fn has_defer(&self) -> bool {
        (self.open_scopes()).any(|it| it.suspension.contains(PollFlags::GUARDED))
    }

    /// Cancels the root of a launch, unless it has cleanup. Returns whether it has.
    #[inline]
    pub(crate) fn try_cancel_root(&mut self) -> bool {
        let can_drop = self.can_drop(ROOT);
        self.at_mut(ROOT).stop = can_drop.then_some(Cause::Outside);
        can_drop
    }

    /// Whether a scope whose entry has gone can end without a tree.
    #[inline(always)]
    pub(super) fn can_end(&self, place: Place) -> bool {
        let scope = self.at(place);
        scope.first_child.is_none()
            && !scope.cold.as_ref().is_some_and(|cold| cold.has_handles())
            && (!scope.is_winner() || self.can_drop_losers(place))
    }

    #[inline(never)]
    fn can_drop_losers(&self, winner: Place) -> bool {
        let mut arms = self.children(self.at(winner).parent);
        arms.all(|arm| arm == winner || self.can_drop(arm))
    }

    /// Removes a scope that has ended. If it has won a `race!`, cancels the other arms.
    #[inline(always)]
    pub(super) fn close(&mut self, place: Place) {
        let scope = self.at(place);
        let (parent, is_winner) = (scope.parent, scope.is_winner());
        self.remove(place);
        if is_winner {
            self.cancel_arms(parent);
        }
    }

    #[inline]
    fn cancel_arms(&mut self, coordinator: Place) {
        let coordinator = self.at_mut(coordinator);
        coordinator.polled_arm = None;
        let mut next = coordinator.first_child;
        while let Some(arm) = next.map(|place| self.at_mut(place)) {
            arm.stop = Some(Cause::Lost);
            next = arm.next_arm;
        }
    }

    /// Whether cancelling the scope only drops frames. A coordinator with arms handles its cancellation.
    #[inline(always)]
    fn can_drop(&self, place: Place) -> bool {
        let needs_poll = PollFlags::GUARDED | PollFlags::HANDLES_CANCEL;
        let mut chain = self.chain(place);
        chain.all(|it| !self.at(it).suspension.intersects(needs_poll))
    }

    /// A scope, then the child scope that it waits for, and so on.
    #[inline(always)]
    pub(super) fn chain(&self, place: Place) -> impl Iterator<Item = Place> {
        iter::successors(Some(place), |&it| self.child_scope(it))
    }
}

impl ThinPoll<'_> {
    /// Drops the frames of a launch that has been cancelled.
    #[inline]
    pub(crate) fn drop_root(&self) -> Step {
        self.drop_scope(ROOT)
    }

    /// Drops the frames of a cancelled scope, innermost first.
    #[inline]
    pub(super) fn drop_scope(&self, place: Place) -> Step {
        if self.is_recorded {
            self.scopes.borrow().record_cancellation(place);
        }
        loop {
            let innermost = self.scopes.borrow().chain(place).last().unwrap_or(place);
            let step = self.drop_entry(innermost);
            if innermost == place || step == Step::Promoted {
                return step;
            }
        }
    }
}

impl ThinScope {
    /// Whether the scope, if it ends now, cancels the other arms of a `race!`.
    #[inline(always)]
    fn is_winner(&self) -> bool {
        matches!(self.kind, ThinKind::Arm(ArmMode::First, _)) && self.stop.is_none()
    }
}
