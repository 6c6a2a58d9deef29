//! The one alarm that wakes a parked tree for its earliest timer.

use std::io;
use std::task::Wake;
use std::time::Duration;

use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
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
struct AlarmWaker {
    tree: Mutex<Arc<TreeHandle>>,
    has_fired: AtomicBool,
}

impl Wake for AlarmWaker {
    fn wake(self: Arc<Self>) {
        self.has_fired.store(true, Release);
        let tree = self.tree.lock().clone();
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
            waker.tree.lock().clone_from(tree);
        }
    }

    /// Whether the tree will be woken by `deadline` as things are, so that it need not read the clock.
    ///
    /// A real alarm that is too early serves: it costs one tick, and most are never reached. An early
    /// virtual alarm would move the clock.
    pub(super) fn serves(&self, deadline: Instant) -> bool {
        !self.clock.is_virtual()
            && self.set.is_some_and(|set| set.deadline <= deadline)
            && (self.waker.as_ref()).is_some_and(|waker| !waker.has_fired.load(Acquire))
    }

    /// Arranges for the tree to be woken at `deadline`, and returns whether that is still in the
    /// future.
    pub(super) fn set(&mut self, deadline: Option<Instant>, tree: &Tree) -> bool {
        self.try_set(deadline, tree).unwrap_or_else(|refusal| {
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
    pub(super) fn try_set(&mut self, deadline: Option<Instant>, tree: &Tree) -> io::Result<bool> {
        if deadline.map_or(!self.clock.is_virtual(), |deadline| self.serves(deadline)) {
            return Ok(true);
        }
        self.unset();
        let Some(deadline) = deadline else {
            return Ok(true);
        };
        let waker = self.waker.get_or_insert_with(|| {
            let (tree, has_fired) = (Mutex::new(tree.handle.clone()), AtomicBool::new(false));
            Arc::new(AlarmWaker { tree, has_fired })
        });
        waker.has_fired.store(false, Release);
        self.set = self.clock.set_alarm(deadline, waker.clone().into())?;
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
