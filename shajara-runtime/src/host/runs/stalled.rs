//! The error of a run that has stalled, and its reasons (rule 47).

use std::time::Duration;

use thiserror::Error;

use crate::kernel::snapshot::Snapshot;

/// A tree got nowhere for its whole [`stall_limit`](crate::Runtime::stall_limit).
#[derive(Clone, Debug, Error)]
#[error("stalled: {}\n{snapshot}", reason.explain(*limit))]
pub struct Stalled {
    pub(super) reason: StallReason,
    pub(super) limit: Duration,
    pub(super) snapshot: Snapshot,
}

impl Stalled {
    /// The tree at the moment when it stalled.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum StallReason {
    Idle,
    OnlyDaemons,
    /// Only tokio's tasks run, and their timers move the clock.
    OnlyTasks,
    Spinning,
    SpinningTasks,
    Pool,
}

impl StallReason {
    fn explain(self, limit: Duration) -> String {
        let held = "while the virtual clock stood still and a timer was pending";
        match self {
            Self::Idle => format!("nothing happened for {limit:?}, and no timer is set"),
            Self::OnlyDaemons => format!("only daemons took steps for {limit:?} of real time"),
            Self::OnlyTasks => format!("only tokio's tasks took steps for {limit:?} of real time"),
            Self::Spinning => format!(
                "processes kept spinning for {limit:?} of real time, {held}; \
                 give the loop a `sleep!`, or raise `stall_limit`"
            ),
            Self::SpinningTasks => {
                format!("tokio's tasks kept spinning for {limit:?} of real time, {held}")
            }
            Self::Pool => format!(
                "only tokio's blocking pool held the virtual clock for {limit:?} of real time; if a \
                 `spawn_blocking` waits for something that sleeps, use `real_clock`, and if it is slow, \
                 raise `stall_limit`"
            ),
        }
    }
}
