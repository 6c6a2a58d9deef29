//! The errors that the runtime itself puts in a [`ScopeError`](super::ScopeError).

use std::time::Duration;

use thiserror::Error;

use crate::base::snapshot::Snapshot;

/// A process or a scope was cancelled before it had a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[error("cancelled")]
pub struct Canceled;

/// The source of the error that a cancelled blocking send or receive returns. A cancelled process
/// that returns such an error counts as cancelled, not as failed.
#[derive(Debug, Error)]
#[error("its `blocking!` closure is being stopped")]
pub(crate) struct Interrupted(#[source] pub(crate) Canceled);

/// A `timeout!` expired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[error("timed out")]
pub struct TimedOut;

/// A process panicked.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let error = branch!(|| -> u32 { panic!("out of tea") }).unwrap_err();
/// assert_eq!(error.find::<shajara::Panicked>().unwrap().message(), "out of tea");
/// # Ok(())
/// # })).unwrap();
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("panicked: {message}")]
pub struct Panicked {
    pub(super) message: String,
}

impl Panicked {
    /// What was passed to `panic!`.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// A scope was dropped by force, because it outlasted the grace of its [`Policy`](crate::Policy).
#[derive(Clone, Debug, Error)]
#[error("dropped by force, {grace:?} after it began to close; stuck: {stuck}")]
pub struct GraceExpired {
    pub(crate) grace: Duration,
    pub(crate) stuck: String,
}

/// A tree was idle for its whole [`stall_limit`](crate::Runtime::stall_limit), with no timer set.
#[derive(Clone, Debug, Error)]
#[error("stalled: nothing happened for {limit:?}, and no timer is set\n{snapshot}")]
pub struct Stalled {
    pub(crate) limit: Duration,
    pub(crate) snapshot: Snapshot,
}

impl Stalled {
    /// The tree at the moment when it stalled.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }
}
