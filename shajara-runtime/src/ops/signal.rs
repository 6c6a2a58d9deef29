//! `cancel_signal!`: how threads and foreign code learn that a scope is closing.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::block_on::block_thread_on;
use super::current;
use crate::kernel::{LatchWait, running};

/// A flag that is set when its scope begins to close, for any reason. `cancel_signal!` returns one.
///
/// Check [`is_set`](Self::is_set) from code that cannot be cancelled, or await the signal.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let signal = branch!(|| {
///     let signal = cancel_signal!();
///     assert!(!signal.is_set());
///     signal
/// })?;
/// assert!(signal.is_set());
/// # Ok(())
/// # })).unwrap();
/// ```
pub struct CancelSignal {
    wait: LatchWait,
    /// Whether cancelling the tree's root immediately cancels the signal's scope too.
    exposed: bool,
}

/// Implements `cancel_signal!()`.
#[track_caller]
pub fn cancel_signal() -> CancelSignal {
    match current::read(current_signal, |view| view.signal.clone()) {
        Some(signal) => signal,
        None => current::outside("cancel_signal!()"),
    }
}

/// Returns the signal of the running process's scope.
pub(crate) fn current_signal() -> CancelSignal {
    let (latch, exposed) = running::closing_latch();
    let wait = latch.wait();
    CancelSignal { wait, exposed }
}

impl CancelSignal {
    /// Whether the scope has begun to close.
    ///
    /// When another thread cancels the whole tree, this returns `true` immediately, even while a
    /// process occupies the tree's thread. So a computation in `parallel!` can check this, and need
    /// not cede.
    ///
    /// Work that sees a cancellation this way counts as cut short, so its scope gives no value.
    pub fn is_set(&self) -> bool {
        let is_set = self.peek();
        if is_set {
            self.wait.latch.note_seen();
        }
        is_set
    }

    /// Like `is_set`, but does not count as seeing the cancellation.
    pub(super) fn peek(&self) -> bool {
        let latch = &self.wait.latch;
        latch.is_set() || (self.exposed && latch.tree.is_cancel_requested())
    }

    /// Blocks this thread until the scope begins to close.
    ///
    /// # Panics
    ///
    /// In a routine, where it would block the whole tree.
    #[cfg(not(target_os = "unknown"))]
    #[track_caller]
    pub fn wait_blocking(&self) {
        block_thread_on("wait_blocking", self.clone());
    }
}

impl Clone for CancelSignal {
    fn clone(&self) -> Self {
        Self {
            wait: self.wait.latch.wait(),
            ..*self
        }
    }
}

impl Future for CancelSignal {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let poll = Pin::new(&mut self.wait).poll(context);
        poll.map(|()| self.wait.latch.note_seen())
    }
}

impl IntoFuture for &CancelSignal {
    type Output = ();
    type IntoFuture = CancelSignal;

    fn into_future(self) -> CancelSignal {
        self.clone()
    }
}

impl fmt::Debug for CancelSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelSignal")
            .field("is_set", &self.peek())
            .finish()
    }
}
