//! `sleep!`, `cede!` and `deadline!`.

use super::current;
use crate::kernel::{Cx, Deadline, Sleep, running};
use crate::sys::Instant;

/// Implements `deadline!()`.
pub fn deadline() -> Option<Instant> {
    current::read(running::deadline, |view| view.deadline).flatten()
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
