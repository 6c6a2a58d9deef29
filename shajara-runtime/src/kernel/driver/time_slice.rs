//! How long a busy tree goes without checking its clock, and without yielding to its executor.

use std::time::Duration;

use crate::sys::Instant;
use crate::sys::executor::TIME_SLICE;

/// The number of polls in a tick, after which the driver checks the inbox and the clock. On the
/// real clock it starts low, and follows how long polls prove to be.
const FEW_POLLS: u32 = 4;
const MANY_POLLS: u32 = 256;
const SHORT: Duration = Duration::from_micros(25);
/// On the virtual clock the time slice is counted in polls, so that a run does not depend on the
/// machine's speed.
const VIRTUAL_POLLS: u32 = 61;
const VIRTUAL_TICKS: u32 = 16;

/// The time slice of one poll of the whole tree.
pub(super) struct TimeSlice {
    pub(super) polls: u32,
    /// How many ticks are left, if the slice is counted and not timed.
    ticks_left: Option<u32>,
    /// When the slice began, and when the latest tick ended.
    span: Option<(Instant, Instant)>,
}

impl TimeSlice {
    /// `pace` is the `polls` of the last slice, if that left the tree busy. Most polls of a tree end
    /// within one tick, so only then is the clock read now.
    pub(super) fn new(is_virtual: bool, pace: Option<u32>) -> Self {
        let polls = if is_virtual {
            VIRTUAL_POLLS
        } else {
            pace.unwrap_or(FEW_POLLS)
        };
        Self {
            polls,
            ticks_left: is_virtual.then_some(VIRTUAL_TICKS),
            span: pace.map(|_| Instant::now()).map(|now| (now, now)),
        }
    }

    pub(super) fn of_one_poll() -> Self {
        Self {
            polls: 1,
            ticks_left: Some(1),
            span: None,
        }
    }

    pub(super) fn is_timed(&self) -> bool {
        self.ticks_left.is_none()
    }

    /// Ends a tick, and returns whether it is time to yield.
    pub(super) fn tick(&mut self, now: Instant) -> bool {
        if let Some(left) = &mut self.ticks_left {
            *left = left.saturating_sub(1);
            return *left == 0;
        }
        let Some((first, last)) = self.span else {
            self.span = Some((now, now));
            return false;
        };
        self.span = Some((first, now));
        let polls = if now - last < SHORT {
            2 * self.polls
        } else if now - last < 2 * SHORT {
            self.polls
        } else {
            self.polls.div_ceil(8)
        };
        self.polls = polls.clamp(1, MANY_POLLS);
        now - first >= TIME_SLICE
    }
}
