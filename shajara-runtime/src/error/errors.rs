//! The errors that the runtime itself puts in a [`ScopeError`](super::ScopeError).

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use thiserror::Error;

use super::panic::KeptPanic;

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
#[derive(Clone, Error)]
#[error("panicked: {message}")]
pub struct Panicked {
    pub(super) message: String,
    pub(super) panic: Arc<KeptPanic>,
}

impl PartialEq for Panicked {
    fn eq(&self, other: &Self) -> bool {
        self.message == other.message
    }
}

impl Eq for Panicked {}

impl fmt::Debug for Panicked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Panicked");
        fields.field("message", &self.message).finish()
    }
}

impl Panicked {
    /// What was passed to `panic!`.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Goes on with the panic: with its own payload the first time, and after that with its message.
    pub(crate) fn resume(&self) -> ! {
        match self.panic.take() {
            Some(panic) => panic.rethrow(),
            None => std::panic::resume_unwind(Box::new(self.message.clone())),
        }
    }
}

/// A scope was dropped by force, because it outlasted the grace of its [`Policy`](crate::Policy).
#[derive(Clone, Debug, Error)]
#[error("dropped by force, {grace:?} after it began to close; stuck: {stuck}")]
pub struct GraceExpired {
    pub(crate) grace: Duration,
    pub(crate) stuck: String,
}
