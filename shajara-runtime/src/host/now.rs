//! `now!`, which reads the clock in force wherever it stands.

use super::ambient::Ambient;
use crate::ops;
use crate::sys::Instant;

/// Implements `now!()`. Outside a tree, the clock is that of the enclosing run, or else the real one.
#[inline]
pub fn now() -> Instant {
    let clock = ops::clock().or_else(Ambient::clock);
    clock.unwrap_or_default().now()
}
