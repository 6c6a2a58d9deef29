//! `interval!`: ticks at a fixed period.

use std::fmt;
use std::time::Duration;

use super::fair_lock::FairLock;
use super::timer::TimerSource;
use crate::base::sync::Mutex;
use crate::kernel::Cx;
use crate::sys::Instant;

/// Ticks once a period on its tree's clock. `interval!` makes one.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let (start, beat) = (now!(), interval!(10s));
/// assert_eq!((beat.tick().await - start).as_secs(), 10);
/// sleep!(25s);
/// assert_eq!((beat.tick().await - start).as_secs(), 20); // Overdue, so it comes at once.
/// assert_eq!((beat.tick().await - start).as_secs(), 40);
/// # Ok(())
/// # })).unwrap();
/// ```
pub struct Interval {
    source: TimerSource,
    period: Duration,
    /// When the next tick is due. `None` means never.
    next: Mutex<Option<Instant>>,
    /// Queues the callers of `tick`. Only the holder sets a timer, so each tick wakes one waiter.
    lock: FairLock,
}

/// Implements `interval!(period)`.
#[track_caller]
pub fn interval(_: Cx<'_>, period: Duration) -> Interval {
    assert!(
        !period.is_zero(),
        "the period of `interval!` must be more than zero; to yield in a loop, use `cede!()`"
    );
    let source = TimerSource::current();
    Interval {
        period,
        next: Mutex::new(source.clock.now().checked_add(period)),
        lock: FairLock::new(source.tree.clone()),
        source,
    }
}

impl Interval {
    /// Waits for the next tick, and returns the instant at which it was due.
    ///
    /// The first tick comes one period after `interval!`. An overdue tick comes immediately, and
    /// any other missed ticks are skipped, so later ticks keep to the original schedule. Each tick
    /// goes to one waiter, in order of arrival. A cancelled wait consumes no tick.
    pub async fn tick(&self) -> Instant {
        let _guard = self.lock.lock().await;
        let due = *self.next.lock();
        self.source.clone().timer(due).await;
        let due = due.expect("a timer with no deadline is never ready");
        let now = self.source.clock.now().max(due);
        let into_period = from_nanos((now - due).as_nanos() % self.period.as_nanos());
        *self.next.lock() = now.checked_add(self.period - into_period);
        due
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interval")
            .field("period", &self.period)
            .finish_non_exhaustive()
    }
}

/// Makes a duration of no more nanoseconds than some other has.
fn from_nanos(nanos: u128) -> Duration {
    Duration::new(
        (nanos / 1_000_000_000) as u64,
        (nanos % 1_000_000_000) as u32,
    )
}
