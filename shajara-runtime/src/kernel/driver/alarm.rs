//! The one alarm that wakes a parked tree for its earliest timer.

use std::io;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::base::sync::{Arc, AtomicBool, AtomicCell, Ordering::*};
use crate::kernel::tree::Tree;
use crate::shared::Clock;
use crate::sys::{ExecutorTimer, Instant, TimerId};

pub(super) struct Alarm {
    pub(super) clock: Clock,
    set: Option<Setting>,
    waker: Option<Arc<AlarmWaker>>,
    /// An empty box, for the next target.
    spare: Option<Target>,
}

/// A waker in one word, so that changing it takes one atomic operation. A lock would take two.
type Target = Box<Option<Waker>>;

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
#[derive(Default)]
struct AlarmWaker {
    target: AtomicCell<Option<Target>>,
    has_fired: AtomicBool,
}

impl Wake for AlarmWaker {
    fn wake(self: Arc<Self>) {
        // Whoever sets a target too late for this must see the flag.
        self.has_fired.store(true, Release);
        if let Some(target) = self.target.take().and_then(|target| *target) {
            // That may have been the target of a newer setting, which has cleared the flag.
            self.has_fired.store(true, Release);
            target.wake();
        }
    }
}

impl Alarm {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            clock,
            set: None,
            waker: None,
            spare: None,
        }
    }

    /// Has an alarm that is set wake `target` instead. Only then does this call it.
    #[inline]
    pub(super) fn retarget(&mut self, target: impl FnOnce() -> Waker) {
        if self.set.is_some() {
            self.set_target(target());
        }
    }

    #[inline]
    pub(super) fn clear_target(&mut self) {
        self.swap_target(None);
    }

    #[inline]
    fn set_target(&mut self, waker: Waker) {
        let mut target = self.spare.take().unwrap_or_default();
        *target = Some(waker);
        self.swap_target(Some(target));
    }

    #[inline]
    fn swap_target(&mut self, target: Option<Target>) {
        if let Some(previous) = self.waker.as_ref().and_then(|it| it.target.swap(target)) {
            self.spare.insert(previous).take();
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

    /// Like `set`, but gives the error if the timer thread cannot start. Only a new setting needs `target`.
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
        let waker = self.waker.get_or_insert_default().clone();
        waker.has_fired.store(false, Release);
        self.set_target(target());
        waker.into()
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
