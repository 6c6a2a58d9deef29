//! Counts the scopes and cleanups of the whole program, for metrics.

use std::time::Duration;

use crate::kernel::{End, ScopeCounts};
use crate::shared::WaitingCleanups;

/// What [`counters`] returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// The scopes that are open now. A launch is a scope, and so is each `timeout!`, arm or item in it.
    pub open: u64,
    /// The scopes that have given a value.
    pub done: u64,
    /// The scopes that have failed. One error counts in each scope that it is passed up through.
    pub failed: u64,
    /// The scopes that were cancelled, with no failure.
    pub canceled: u64,
    /// The scopes whose own timeout expired, with no failure.
    pub timed_out: u64,
    /// The `defer!`s that are waiting for something now.
    pub in_cleanup: u64,
    /// How long ago, in real time, the oldest of those first waited.
    pub oldest_cleanup: Duration,
}

/// Counts the scopes and cleanups of every tree in the program. Counting is always on.
///
/// A tree adds its counts each time that it yields or waits, so those of a poll under way are missing.
///
/// ```
/// use shajara::prelude::*;
///
/// let before = shajara::counters();
/// shajara::run(work!(|| _ = timeout!(1ms, || sleep!(60min)))).unwrap();
/// assert_eq!(shajara::counters().timed_out, before.timed_out + 1);
/// ```
pub fn counters() -> Counters {
    let scopes = ScopeCounts::read();
    let cleanups = WaitingCleanups::read();
    Counters {
        open: scopes.open,
        done: scopes.ended(End::Done),
        failed: scopes.ended(End::Failed),
        canceled: scopes.ended(End::Canceled),
        timed_out: scopes.ended(End::TimedOut),
        in_cleanup: cleanups.count,
        oldest_cleanup: cleanups.longest,
    }
}
