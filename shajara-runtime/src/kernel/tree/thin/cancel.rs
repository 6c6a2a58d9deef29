//! Cancels thin scopes that have no cleanup, which only drops their frames (rules 9 and 10).
//!
//! No frame is told. An `emit!` handles only a timeout, and a coordinator only waits for its arms.

use std::ptr;

use super::{Step, ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::kernel::tree::Cause;

impl ThinScopes {
    /// Cancels the root of a launch, unless it has cleanup. Returns whether it has.
    #[inline]
    pub(crate) fn try_cancel_root(&self) -> bool {
        let can_drop = !self.has_cleanup();
        self.root.stop.set(can_drop.then_some(Cause::Outside));
        can_drop
    }

    /// Whether a scope, once its entry has gone, can end without a tree.
    #[inline(always)]
    pub(super) fn can_end(&self, parent: Option<&ThinScope>, scope: &ThinScope) -> bool {
        let can_drop_others = |coordinator: &ThinScope| {
            let mut arms = coordinator.children();
            arms.all(|arm| ptr::eq(arm, scope) || !self.has_cleanup_in(arm))
        };
        !(scope.has_children() || scope.source().is_some() || scope.has_handles())
            && (!scope.stops_other_arms() || parent.is_some_and(can_drop_others))
    }

    /// Removes a scope that has ended, and cancels the other arms if it has won or has failed them.
    #[inline(always)]
    pub(super) fn close(&self, parent: Option<&ThinScope>, scope: &ThinScope) {
        self.remove(parent, scope);
        if let Some(coordinator) = parent.filter(|_| scope.stops_other_arms()) {
            let has_won = !scope.has_failed();
            coordinator.polled_arms.set(0);
            coordinator.has_winner.set(has_won);
            for arm in coordinator.children() {
                arm.stop
                    .set(Some(if has_won { Cause::Lost } else { Cause::Parent }));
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
        self.drop_subtree(parent, scope)
    }

    /// This recurses, but only as deep as thin scopes nest.
    fn drop_subtree(&self, parent: Option<&'a ThinScope>, scope: &'a ThinScope) -> Step {
        if scope.has_children() && self.drop_children(scope) == Step::Promoted {
            return Step::Promoted;
        }
        self.drop_entry(parent, scope)
    }

    #[inline(never)]
    fn drop_children(&self, parent: &'a ThinScope) -> Step {
        for child in parent.children() {
            child.stop.set(Some(Cause::Parent));
            if self.drop_subtree(Some(parent), child) == Step::Promoted {
                return Step::Promoted;
            }
            if let ThinKind::Arm(_, key) = child.kind.get() {
                parent.cold().dropped_arms.push(key);
            }
        }
        parent.if_cold(|cold| cold.dropped_arms.clear());
        Step::Ended
    }
}

impl ThinScope {
    /// Whether the scope, if it ends now, cancels the other arms.
    #[inline(always)]
    fn stops_other_arms(&self) -> bool {
        match self.kind.get() {
            ThinKind::Arm(..) if self.stop.get().is_some() => false,
            ThinKind::Arm(mode, _) if self.has_failed() => mode.fails_combinator(),
            ThinKind::Arm(mode, _) => mode.has_winner(),
            _ => false,
        }
    }
}
