//! The one alarm that wakes a parked tree for its earliest timer.

use std::io;
use std::task::Wake;
use std::time::Duration;

use crate::base::sync::{Arc, Mutex};
use crate::kernel::schedule::TreeHandle;
use crate::kernel::time::Clock;
use crate::kernel::tree::Tree;
use crate::sys::{Instant, TimerId};

pub(super) struct Alarm {
    pub(super) clock: Clock,
    set: Option<TimerId>,
    waker: Option<Arc<AlarmWaker>>,
}

/// Wakes the tree when its next timer is due. An alarm may stay set while its driver is reused, so
/// the tree can be changed.
struct AlarmWaker(Mutex<Arc<TreeHandle>>);

impl Wake for AlarmWaker {
    fn wake(self: Arc<Self>) {
        let tree = self.0.lock().clone();
        tree.wake();
    }
}

impl Alarm {
    pub(super) fn new(clock: Clock) -> Self {
        let (set, waker) = (None, None);
        Self { clock, set, waker }
    }

    pub(super) fn retarget(&self, tree: &Arc<TreeHandle>) {
        if let Some(waker) = &self.waker {
            waker.0.lock().clone_from(tree);
        }
    }

    /// Arranges for the tree to be woken at `deadline`, and returns whether that is still in the
    /// future. `now` saves a read of the clock, if the caller has read it since it read the inbox.
    pub(super) fn set(
        &mut self,
        deadline: Option<Instant>,
        now: Option<Instant>,
        tree: &Tree,
    ) -> bool {
        self.try_set(deadline, now, tree).unwrap_or_else(|refusal| {
            // With no timer thread, the scope that needs one fails. Its cleanup may still sleep, and
            // then this thread keeps the time itself.
            if !tree.fail_next_timer(refusal) {
                std::thread::sleep(Duration::from_millis(1));
            }
            tree.handle.wake_by_ref();
            true
        })
    }

    /// Like `set`, but gives the error if the timer thread cannot start.
    pub(super) fn try_set(
        &mut self,
        deadline: Option<Instant>,
        now: Option<Instant>,
        tree: &Tree,
    ) -> io::Result<bool> {
        // Keep a real alarm that is too early: it costs one tick, and most are never reached. An
        // early virtual alarm would move the clock.
        let serves = |set: TimerId| {
            !self.clock.is_virtual()
                && deadline.is_none_or(|deadline| set.deadline <= deadline)
                && (deadline.is_none() || set.deadline > now.unwrap_or_else(Instant::now))
        };
        if self.set.is_some_and(serves) {
            return Ok(true);
        }
        self.unset();
        let Some(deadline) = deadline else {
            return Ok(true);
        };
        let new = || Arc::new(AlarmWaker(Mutex::new(tree.handle.clone())));
        let waker = self.waker.get_or_insert_with(new).clone();
        self.set = self.clock.set_alarm(deadline, waker.into())?;
        Ok(self.set.is_some())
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
