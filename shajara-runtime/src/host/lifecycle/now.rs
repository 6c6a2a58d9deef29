//! `now!`, which reads the clock in force wherever it stands.

use super::platform::ambient::Ambient;
use crate::ops;
use crate::shared::Clock;
use crate::sys::Instant;

/// Implements `now!()`.
#[inline]
pub fn now() -> Instant {
    clock_in_force().now()
}

/// Outside a tree, the clock is that of a paused runtime or of the enclosing run, or else the real one.
#[inline]
pub(crate) fn clock_in_force() -> Clock {
    ops::clock().or_else(Ambient::clock).unwrap_or_default()
}
