//! Cancels thin scopes that have no cleanup, which only drops their frames (rules 9 and 10).
//!
//! Only a coordinator that has arms is polled first, to see them end. An `emit!` handles only a timeout.

use std::ptr;
use std::task::{Context, Waker};

use super::{Step, ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::kernel::tree::Cause;
use crate::kernel::tree::schedule::PollFlags;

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
        let needs_tree = scope.has_children()
            || scope.source().is_some()
            || scope.has_handles()
            || self.has_had_cleanup.get()
                && scope.stops_other_arms()
                && parent.is_some_and(|coordinator| self.has_cleanup_beside(coordinator, scope));
        !needs_tree
    }

    /// Whether any other arm of a coordinator has cleanup.
    #[inline(never)]
    fn has_cleanup_beside(&self, coordinator: &ThinScope, arm: &ThinScope) -> bool {
        let mut arms = coordinator.children();
        arms.any(|other| !ptr::eq(other, arm) && self.has_cleanup_in(other))
    }

    /// Removes a scope that has ended, and cancels the other arms if it has won or has failed them.
    #[inline(always)]
    pub(super) fn close(&self, parent: Option<&ThinScope>, scope: &ThinScope) {
        self.remove(parent, scope);
        if let Some(coordinator) = parent.filter(|_| scope.stops_other_arms()) {
            let has_won = !scope.has_failed();
            coordinator.has_winner.set(has_won);
            coordinator.cancel_children(if has_won { Cause::Lost } else { Cause::Parent });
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

    /// The same, for an arm of the running coordinator.
    #[inline(always)]
    pub(super) fn drop_arm(&self, coordinator: &'a ThinScope, arm: &'a ThinScope) -> Step {
        if coordinator.stop.get().is_some() {
            // A recording has been told of that, and so of each arm.
            return self.drop_chain(Some(coordinator), arm);
        }
        self.drop_scope(Some(coordinator), arm)
    }

    /// This recurses, but only as deep as thin scopes nest.
    fn drop_chain(&self, parent: Option<&'a ThinScope>, scope: &'a ThinScope) -> Step {
        if scope.has_children() {
            scope.cancel_children(Cause::Parent);
            let Some(child) = scope.child_scope() else {
                let context = &mut Context::from_waker(Waker::noop());
                return self.resume_entry(parent, scope, PollFlags::empty(), context);
            };
            if self.drop_chain(Some(scope), child) == Step::Promoted {
                return Step::Promoted;
            }
        }
        self.drop_entry(parent, scope)
    }
}

impl ThinScope {
    #[inline(always)]
    fn cancel_children(&self, cause: Cause) {
        self.polled_arms.set(0);
        for child in self.children() {
            child.stop.set(Some(cause));
        }
    }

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
