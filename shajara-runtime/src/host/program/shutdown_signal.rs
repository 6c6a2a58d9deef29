//! `shutdown_signal`: the first request to stop, as a future.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::signals::ShutdownClaim;

/// Intercepts the first Ctrl-C, SIGTERM or SIGHUP, so that the program can drain its work instead
/// of being cancelled. This works under any `main`.
///
/// For as long as the future exists, the first signal makes it ready, and neither cancels the root
/// of `#[shajara::main]` nor ends the program. The program then ends when it chooses, with the
/// status that it chooses. A second signal, half a second or more later, still ends it at once.
///
/// On Windows the signals are Ctrl-C, Ctrl-Break and the closing of the console, after which the
/// system allows only a few seconds.
///
/// ```
/// use shajara::prelude::*;
///
/// #[shajara::main]
/// fn main() -> Result<()> {
///     let stop = shajara::shutdown_signal();
///     let mut done = Vec::new();
///     for job in ["index", "backup"] {
///         // After Ctrl-C, the job under way is finished and no other starts.
///         if stop.is_set() {
///             break;
///         }
///         sleep!(1ms);
///         done.push(job);
///     }
///     assert_eq!(done, ["index", "backup"]);
///     Ok(())
/// }
/// ```
pub fn shutdown_signal() -> ShutdownSignal {
    ShutdownSignal(ShutdownClaim::new())
}

/// The future of [`shutdown_signal`].
#[must_use = "the signal is taken over only while this exists"]
pub struct ShutdownSignal(ShutdownClaim);

impl ShutdownSignal {
    /// Whether the signal has arrived.
    pub fn is_set(&self) -> bool {
        self.0.requested.latch.is_set()
    }
}

impl Future for ShutdownSignal {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0.requested).poll(context)
    }
}

impl fmt::Debug for ShutdownSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShutdownSignal")
            .field("is_set", &self.is_set())
            .finish()
    }
}
