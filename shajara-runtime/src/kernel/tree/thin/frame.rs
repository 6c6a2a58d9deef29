//! What the running frame can do with its scope, and stay thin.

use std::{iter, ptr};

use super::{ThinPoll, ThinScope};
use crate::base::sync::Arc;
use crate::kernel::tree::schedule::TreeHandle;
use crate::kernel::tree::wait::Owner;
use crate::sys::{Instant, TimerId};

impl<'a> ThinPoll<'a> {
    #[inline]
    pub(in crate::kernel::tree) fn may_wait(&self) -> bool {
        self.scopes.may_wait
    }

    #[inline]
    pub(in crate::kernel::tree) fn has_child_scope(&self) -> bool {
        self.running.get().child_scope().is_some()
    }

    /// The earliest of the timeouts around the frame, up to the nearest shield.
    pub(in crate::kernel::tree) fn deadline(&self) -> Option<Instant> {
        let mut earliest = self.base.deadline();
        for scope in self.enclosing() {
            let own = scope.timeout().map(|timer| timer.deadline);
            let outer = earliest.filter(|_| !scope.is_shield());
            earliest = outer.into_iter().chain(own).min();
        }
        earliest
    }

    /// Gives the frame the timer of a `sleep!`, unless it has one. Returns whether it has.
    #[inline]
    pub(in crate::kernel::tree) fn try_begin_sleep(&self, timer: TimerId) -> bool {
        *self.running.get().cold().sleep.get_or_insert(timer) == timer
    }

    /// Forgets the timer of a `sleep!` that is being dropped.
    #[inline]
    pub(in crate::kernel::tree) fn end_sleep(&self) {
        let scope = self.running.get();
        scope.cold().sleep = None;
        if let Some(journal) = &self.scopes.journal {
            journal.note_poll(scope, scope);
        }
    }

    /// The owner of the handles that the frame makes, in the tree of its base.
    pub(in crate::kernel::tree) fn owner(&self, tree: &Arc<TreeHandle>) -> Arc<Owner> {
        let owner = &mut self.running.get().cold().owner;
        owner.take_if(|owner| !Arc::ptr_eq(&owner.tree, tree));
        (owner.get_or_insert_with(|| Owner::new(tree.clone()))).clone()
    }

    /// Whether `owner` is that of the frame's scope, or of a thin one around it.
    pub(in crate::kernel::tree) fn is_within(&self, owner: &Arc<Owner>) -> bool {
        let is_it = |other: &Arc<Owner>| Arc::ptr_eq(other, owner);
        let mut scopes = self.enclosing();
        scopes.any(|scope| scope.if_cold(|cold| cold.owner.as_ref().is_some_and(is_it)))
    }

    /// The root, and each scope from there down to the running frame's.
    #[inline]
    pub(super) fn enclosing(&self) -> impl Iterator<Item = &'a ThinScope> {
        let running = self.running.get();
        iter::successors(Some(&self.scopes.root), move |&scope| {
            if ptr::eq(scope, running) {
                return None;
            }
            let only = scope.child_scope().filter(|_| scope.source().is_none());
            only.or_else(|| scope.below().find(|below| below.contains(running)))
        })
    }
}
