//! `sleep!`, `cede!`, `now!` and `deadline!`.

use crate::kernel::{Cx, Deadline, Sleep, running};
use crate::sys::Instant;

/// Implements `now!()`.
#[inline]
pub fn now(_: Cx<'_>) -> Instant {
    running::clock().now()
}

/// Implements `deadline!()`.
pub fn deadline(_: Cx<'_>) -> Option<Instant> {
    running::deadline()
}

/// Implements `cede!()`.
#[inline]
pub fn cede(_: Cx<'_>) -> Sleep {
    Sleep::CEDE
}

/// Implements `sleep!(when)`.
#[inline]
pub fn sleep(_: Cx<'_>, when: impl Deadline) -> Sleep {
    Sleep::new(when)
}
