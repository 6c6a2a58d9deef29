//! The one alarm that wakes a resting tree.

use std::task::Waker;
use std::time::Instant;

use crate::time::{Clock, TimerId};
use crate::tree::Tree;

pub(super) struct Alarm {
    pub(super) clock: Clock,
    set: Option<TimerId>,
}

impl Alarm {
    pub(super) fn new(clock: Clock) -> Self {
        Self { clock, set: None }
    }

    /// Has the tree woken at `deadline`. Says whether that is still to come.
    pub(super) fn set(&mut self, deadline: Option<Instant>, tree: &Tree) -> bool {
        // A real alarm that comes too early costs one look, and most are never reached. A virtual
        // one would move the clock.
        let serves = |set: TimerId| {
            !self.clock.is_virtual()
                && deadline.is_none_or(|deadline| set.deadline <= deadline)
                && (deadline.is_none() || set.deadline > Instant::now())
        };
        if self.set.is_some_and(serves) {
            return true;
        }
        self.unset();
        let Some(deadline) = deadline else {
            return true;
        };
        self.set = self
            .clock
            .set_alarm(deadline, Waker::from(tree.inbox.clone()));
        self.set.is_some()
    }

    fn unset(&mut self) {
        if let Some(set) = self.set.take() {
            self.clock.unset_alarm(set);
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.unset();
    }
}
