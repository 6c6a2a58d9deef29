//! What the supervisor and the watchdog of a run ask of its executor.

use std::task::Waker;

use crate::sys::Instant;

/// An executor that moves the virtual clock itself, since only it knows when its own tasks are idle.
pub(super) trait Timekeeper {
    /// Says how to wake the run.
    fn set_waker(&self, run: &Waker);

    /// Whether the executor's blocking pool is holding the clock.
    fn waits_for_pool(&self) -> bool;

    /// Whether the clock has been held for `io_wait` at any real time after `since`.
    fn has_waited_for_io(&self, since: Instant) -> bool;

    /// While the clock reads `now`, lets the executor move it to a timer of its own, whatever is at work.
    fn let_go_at(&self, now: Option<Instant>);

    /// Stops waiting for the blocking pool, which has stalled the run.
    fn abandon_pool(&self);
}
