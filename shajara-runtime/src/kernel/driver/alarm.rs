//! The one alarm that wakes a parked tree for its earliest timer.

use std::task::{Wake, Waker};
use std::time::Duration;
use std::{io, mem};

use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::kernel::tree::Tree;
use crate::shared::Clock;
use crate::sys::{ExecutorTimer, Instant, TimerId};

pub(super) struct Alarm {
    pub(super) clock: Clock,
    set: Option<Setting>,
    waker: Option<Arc<AlarmWaker>>,
}

#[derive(Clone, Copy)]
enum Setting {
    OnClock(TimerId),
    OnExecutor(Instant),
}

impl Setting {
    fn deadline(self) -> Instant {
        match self {
            Self::OnClock(TimerId { deadline, .. }) | Self::OnExecutor(deadline) => deadline,
        }
    }
}

/// Wakes the tree when its next timer is due. An alarm may stay set while its driver is reused, so
/// the target can be changed.
struct AlarmWaker {
    target: Mutex<Option<Waker>>,
    has_fired: AtomicBool,
}

impl Wake for AlarmWaker {
    fn wake(self: Arc<Self>) {
        self.has_fired.store(true, Release);
        let target = self.target.lock().clone();
        if let Some(target) = target {
            target.wake();
        }
    }
}

impl Alarm {
    pub(super) fn new(clock: Clock) -> Self {
        let (set, waker) = (None, None);
        Self { clock, set, waker }
    }

    #[inline]
    pub(super) fn retarget(&self, target: Option<&Waker>) {
        if let Some(waker) = &self.waker {
            let target = target.cloned();
            let _previous = mem::replace(&mut *waker.target.lock(), target);
        }
    }

    /// Whether the tree will be woken by `deadline` as things are, so that it need not read the clock.
    ///
    /// A real alarm that is too early serves: it costs one tick, and most are never reached. An early
    /// virtual alarm would move the clock.
    pub(super) fn serves(&self, deadline: Instant) -> bool {
        !self.clock.is_virtual()
            && self.set.is_some_and(|set| set.deadline() <= deadline)
            && (self.waker.as_ref()).is_some_and(|waker| !waker.has_fired.load(Acquire))
    }

    /// Arranges for the tree to be woken at `deadline`, and returns whether that is still in the
    /// future.
    pub(super) fn set(&mut self, deadline: Option<Instant>, tree: &Tree) -> bool {
        self.try_set(deadline, || tree.waker())
            .unwrap_or_else(|refusal| {
                // With no timer thread, the scope that needs one fails. Its cleanup may still sleep, and
                // then this thread keeps the time itself.
                if !tree.fail_next_timer(refusal) {
                    std::thread::sleep(Duration::from_millis(1));
                }
                tree.handle.wake_by_ref();
                true
            })
    }

    /// Like `set`, but gives the error if the timer thread cannot start. Only the first alarm needs `target`.
    pub(super) fn try_set(
        &mut self,
        deadline: Option<Instant>,
        target: impl FnOnce() -> Waker,
    ) -> io::Result<bool> {
        if deadline.map_or(!self.clock.is_virtual(), |deadline| self.serves(deadline)) {
            return Ok(true);
        }
        self.unset();
        let Some(deadline) = deadline else {
            return Ok(true);
        };
        let waker = self.arm(target);
        self.set = self.clock.set_alarm(deadline, waker)?.map(Setting::OnClock);
        Ok(self.set.is_some())
    }

    /// Like `set`, on the executor's timer. Returns false if that cannot be set.
    pub(super) fn try_set_on(
        &mut self,
        timer: &mut dyn ExecutorTimer,
        deadline: Instant,
        tree: &Tree,
    ) -> bool {
        if self.serves(deadline) {
            return true;
        }
        self.unset();
        if timer.try_set(deadline, &self.arm(|| tree.waker())) {
            self.set = Some(Setting::OnExecutor(deadline));
        }
        self.set.is_some()
    }

    /// Returns the waker for a new setting.
    fn arm(&mut self, target: impl FnOnce() -> Waker) -> Waker {
        let waker = self.waker.get_or_insert_with(|| {
            let (target, has_fired) = (Mutex::new(Some(target())), AtomicBool::new(false));
            Arc::new(AlarmWaker { target, has_fired })
        });
        waker.has_fired.store(false, Release);
        waker.clone().into()
    }

    /// The executor's timer stays set, which at worst costs one tick.
    fn unset(&mut self) {
        if let Some(Setting::OnClock(id)) = self.set.take() {
            self.clock.unset_alarm(id);
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.unset();
    }
}
