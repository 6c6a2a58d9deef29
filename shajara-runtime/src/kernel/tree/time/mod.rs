//! Clocks and timers (rule 6).
//!
//! A tree keeps its own timers, and fires them between polls. While it is parked, one alarm on its
//! clock stands for the earliest. A deadline too far off for an `Instant` never comes.

mod clock;
mod sleep;
mod timers;

use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;

use crate::sys::Instant;

pub(crate) use self::clock::Clock;
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
pub(crate) use self::clock::TimeSource;
pub use self::sleep::Sleep;
pub(crate) use self::timers::{TimerAction, Timers};

/// A moment, given as a [`Duration`] from now or as an [`Instant`]. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a duration nor an instant",
    label = "expected a `std::time::Duration`, a `std::time::Instant`, or a literal such as `5ms`"
)]
pub trait Deadline: Sealed {}

impl Deadline for Duration {}

impl Deadline for Instant {}

pub trait Sealed: Copy {
    /// Returns the deadline, or `None` if it never comes.
    fn resolve(self, now: Instant) -> Option<Instant>;

    /// Whether it is an instant that has come. Even a zero duration leaves time to start work.
    #[inline]
    fn has_passed(self, _now: Instant) -> bool {
        false
    }
}

impl Sealed for Duration {
    #[inline]
    fn resolve(self, now: Instant) -> Option<Instant> {
        after(now, self)
    }
}

impl Sealed for Instant {
    #[inline]
    fn resolve(self, _: Instant) -> Option<Instant> {
        Some(self)
    }

    #[inline]
    fn has_passed(self, now: Instant) -> bool {
        self <= now
    }
}

/// An instant in one word, which is cheap to store at every suspension. The default is no instant.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp(Option<NonZero<u64>>);

impl Stamp {
    pub(crate) const NONE: Self = Self(None);

    #[cold]
    pub(crate) fn new(instant: Instant) -> Self {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        let nanos = instant.saturating_duration_since(*EPOCH).as_nanos();
        Self(NonZero::new(u64::try_from(nanos + 1).unwrap_or(u64::MAX)))
    }

    #[inline(always)]
    pub(crate) fn is_none(self) -> bool {
        self.0.is_none()
    }

    #[inline(always)]
    pub(crate) fn or_read(&mut self, read: impl FnOnce() -> Instant) -> Self {
        if self.0.is_none() {
            *self = Self::new(read());
        }
        *self
    }

    /// Returns the nanoseconds since `earlier`, or 0 if that is later or either is no instant.
    #[inline]
    pub(crate) fn nanos_since(self, earlier: Self) -> u64 {
        (self.0.zip(earlier.0)).map_or(0, |(end, start)| end.get().saturating_sub(start.get()))
    }

    pub(crate) fn since(self, earlier: Self) -> Option<Duration> {
        Some(Duration::from_nanos(
            self.0?.get().saturating_sub(earlier.0?.get()),
        ))
    }
}

#[inline]
pub(crate) fn after(now: Instant, duration: Duration) -> Option<Instant> {
    now.checked_add(duration)
}
