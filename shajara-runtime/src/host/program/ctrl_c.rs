//! `ctrl_c`: the next Ctrl-C, as a future.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::signals::Interceptor;

/// Takes the next Ctrl-C for itself, so that a tool can interrupt one command and go on to the next. This
/// works under any `main`.
///
/// It listens from this call until it is dropped, whether or not it is polled. If several are listening, the
/// newest takes the Ctrl-C. That Ctrl-C, and its repeats within half a second, count as no signal: they
/// neither cancel `#[shajara::main]` nor complete a [`shutdown_signal`](crate::shutdown_signal).
///
/// ```
/// use shajara::prelude::*;
///
/// #[shajara::main]
/// fn main() -> Result<()> {
///     for command in ["fetch", "build"] {
///         // Ctrl-C cancels this command, which cleans up, and then the next one starts.
///         race!(shajara::ctrl_c(), || {
///             defer!(println!("{command} has ended"));
///             sleep!(1ms);
///         })?;
///     }
///     Ok(())
/// }
/// ```
pub fn ctrl_c() -> CtrlC {
    CtrlC(Interceptor::new())
}

/// The future of [`ctrl_c`].
#[must_use = "Ctrl-C is taken only while this exists"]
pub struct CtrlC(Interceptor);

impl Future for CtrlC {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0.taken).poll(context)
    }
}

impl fmt::Debug for CtrlC {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_set = self.0.taken.latch.is_set();
        f.debug_struct("CtrlC").field("is_set", &is_set).finish()
    }
}
