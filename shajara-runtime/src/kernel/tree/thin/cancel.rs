//! Cancels thin scopes that have no cleanup, which only drops their frames (rules 9 and 10).

use std::iter;

use super::{Place, ROOT, ThinScopes};
use crate::kernel::tree::Cause;
use crate::kernel::tree::schedule::PollFlags;

impl ThinScopes {
    /// Whether a `defer!` guards any frame.
    #[inline]
    pub(crate) fn has_defer(&self) -> bool {
        (self.scopes.iter()).any(|it| it.suspension.contains(PollFlags::GUARDED))
    }

    /// Cancels every scope, unless one has cleanup. Returns whether it has.
    pub(crate) fn try_cancel_root(&mut self) -> bool {
        if !self.can_drop(ROOT) {
            return false;
        }
        self.begin_poll();
        self.cancel(ROOT, Cause::Outside);
        true
    }

    /// Whether no arm but the running one has cleanup, among those of its coordinator.
    pub(super) fn can_drop_losers(&self) -> bool {
        let mut arms = self.children(self.scopes[self.running].parent);
        arms.all(|arm| arm == self.running || self.can_drop(arm))
    }

    pub(super) fn cancel_losers(&mut self, coordinator: Place) {
        for place in coordinator + 1..self.scopes.len() {
            if self.scopes[place].is_open && self.scopes[place].parent == coordinator {
                self.cancel(place, Cause::Lost);
            }
        }
    }

    /// The scope where the cancellation of this one began, and its cause.
    pub(super) fn outermost_stopped(&self, place: Place) -> Option<(Place, Cause)> {
        let stops = self
            .ancestors(place)
            .map_while(|it| Some((it, self.scopes[it].stop?)));
        stops.last()
    }

    /// Whether cancelling the scope only drops frames. A coordinator with arms handles its cancellation.
    fn can_drop(&self, place: Place) -> bool {
        let needs_poll = PollFlags::GUARDED | PollFlags::HANDLES_CANCEL;
        let mut chain = iter::successors(Some(place), |&it| self.child_scope(it));
        chain.all(|it| !self.scopes[it].suspension.intersects(needs_poll))
    }

    /// Marks a scope and those in it, and puts the innermost at the back of the queue.
    fn cancel(&mut self, mut place: Place, cause: Cause) {
        self.scopes[place].stop = Some(cause);
        while let Some(child) = self.child_scope(place) {
            place = child;
            self.scopes[place].stop = Some(Cause::Parent);
        }
        self.unschedule(place);
        self.schedule(place);
    }
}
