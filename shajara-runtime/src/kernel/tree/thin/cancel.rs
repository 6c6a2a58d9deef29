//! Cancels thin scopes that have no cleanup, which only drops their frames (rules 9 and 10).

use std::ptr;

use super::{Step, ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::kernel::tree::Cause;
use crate::kernel::tree::schedule::PollFlags;

impl ThinScopes {
    /// Cancels the root of a launch, unless it has cleanup. Returns whether it has.
    #[inline]
    pub(crate) fn try_cancel_root(&self) -> bool {
        let can_drop = self.root.can_drop();
        self.root.stop.set(can_drop.then_some(Cause::Outside));
        can_drop
    }

    /// Removes a scope that has ended. If it has won a `race!` or an `any!`, cancels the other arms.
    #[inline(always)]
    pub(super) fn close(&self, parent: Option<&ThinScope>, scope: &ThinScope) {
        self.remove(parent, scope);
        if let Some(coordinator) = parent.filter(|_| scope.is_winner()) {
            coordinator.polled_arms.set(0);
            coordinator.has_winner.set(true);
            for arm in coordinator.children() {
                arm.stop.set(Some(Cause::Lost));
            }
        }
    }
}

impl<'a> ThinPoll<'a> {
    /// Drops the frames of a launch that has been cancelled.
    #[inline]
    pub(crate) fn drop_root(&self) -> Step {
        self.drop_scope(None, &self.scopes.root)
    }

    /// Drops the frames of a cancelled scope, innermost first.
    #[inline(always)]
    pub(super) fn drop_scope(&self, parent: Option<&'a ThinScope>, scope: &'a ThinScope) -> Step {
        if let Some(journal) = &self.scopes.journal {
            journal.note_cancellation(scope);
        }
        self.drop_chain(parent, scope)
    }

    /// This recurses, but only as deep as thin scopes nest.
    fn drop_chain(&self, parent: Option<&'a ThinScope>, scope: &'a ThinScope) -> Step {
        match (scope.child_scope()).map(|child| self.drop_chain(Some(scope), child)) {
            Some(Step::Promoted) => Step::Promoted,
            _ => self.drop_entry(parent, scope),
        }
    }
}

impl ThinScope {
    /// Whether the scope, once its entry has gone, can end without a tree.
    #[inline(always)]
    pub(super) fn can_end(&self, parent: Option<&Self>) -> bool {
        let can_drop_losers = |coordinator: &Self| {
            let mut arms = coordinator.children();
            arms.all(|arm| ptr::eq(arm, self) || arm.can_drop())
        };
        !(self.has_children() || self.source().is_some() || self.has_handles())
            && (!self.is_winner() || parent.is_some_and(can_drop_losers))
    }

    /// Whether cancelling the scope only drops frames. A coordinator with arms handles its cancellation.
    #[inline(always)]
    fn can_drop(&self) -> bool {
        let handles_cancel = |it: &Self| it.suspension.get().contains(PollFlags::HANDLES_CANCEL);
        self.chain()
            .all(|scope| !handles_cancel(scope) && scope.can_drop_alone())
    }

    /// The same, for a source daemon. An `emit!` handles only a timeout, so it need not be told of this.
    pub(super) fn can_release(&self) -> bool {
        let has_arms = |it: &Self| it.has_children() && it.child_scope().is_none();
        self.chain()
            .all(|scope| !has_arms(scope) && scope.can_drop_alone())
    }

    /// Whether neither the entry nor its flow has cleanup.
    #[inline(always)]
    fn can_drop_alone(&self) -> bool {
        !self.has_cleanup() && self.source().is_none_or(Self::can_release)
    }

    /// Whether the scope, if it ends now, cancels the other arms.
    #[inline(always)]
    fn is_winner(&self) -> bool {
        matches!(self.kind.get(), ThinKind::Arm(mode, _) if mode.has_winner())
            && self.stop.get().is_none()
            && !self.has_failed()
    }
}
