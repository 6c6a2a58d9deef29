//! The one alarm that wakes a resting tree.

use std::task::{Wake, Waker};
use std::time::Duration;

use crate::base::sync::Arc;
use crate::kernel::schedule::TreeHandle;
use crate::kernel::time::Clock;
use crate::kernel::tree::Tree;
use crate::sys::{Instant, TimerId};

pub(super) struct Alarm {
    pub(super) clock: Clock,
    set: Option<TimerId>,
    pub(super) waker: Option<Arc<AlarmWaker>>,
}

/// Holds one count of the inbox for the alarm, whether or not the clock has a waker just now.
pub(super) struct AlarmWaker(Arc<TreeHandle>);

impl Wake for AlarmWaker {
    fn wake(self: Arc<Self>) {
        self.0.wake_by_ref();
    }
}

impl Alarm {
    pub(super) fn new(clock: Clock) -> Self {
        let (set, waker) = (None, None);
        Self { clock, set, waker }
    }

    /// Has the tree woken at `deadline`. Says whether that is still to come. `now` spares a look at
    /// the clock, if that has been read since the inbox was.
    pub(super) fn set(
        &mut self,
        deadline: Option<Instant>,
        now: Option<Instant>,
        tree: &Tree,
    ) -> bool {
        // A real alarm that comes too early costs one look, and most are never reached. A virtual
        // one would move the clock.
        let serves = |set: TimerId| {
            !self.clock.is_virtual()
                && deadline.is_none_or(|deadline| set.deadline <= deadline)
                && (deadline.is_none() || set.deadline > now.unwrap_or_else(Instant::now))
        };
        if self.set.is_some_and(serves) {
            return true;
        }
        self.unset();
        let Some(deadline) = deadline else {
            return true;
        };
        let waker = self
            .waker
            .get_or_insert_with(|| Arc::new(AlarmWaker(tree.handle.clone())));
        match self.clock.set_alarm(deadline, Waker::from(waker.clone())) {
            Ok(set) => self.set = set,
            // With no timer thread, the scope that needs one fails. Its cleanup may still sleep,
            // and then this thread keeps the time itself.
            Err(refusal) => {
                if !tree.fail_next_timer(refusal) {
                    std::thread::sleep(Duration::from_millis(1));
                }
                tree.handle.wake_by_ref();
                return true;
            }
        }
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
