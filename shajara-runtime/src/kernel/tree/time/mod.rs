//! Deadlines and timers (rule 6).
//!
//! A tree keeps its own timers, and fires them between polls. While it is parked, one alarm on its
//! clock stands for the earliest. A deadline too far off for an `Instant` never comes.

mod sleep;
mod timers;

use std::time::Duration;

use crate::sys::Instant;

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
        now.checked_add(self)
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
