//! A task that drives a tree which has to run without its future.

use std::task::{Context, Poll};

/// A background task. It is polled until it is ready, even if its runtime shuts down.
pub(crate) trait BackgroundTask: Send + Unpin + 'static {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()>;

    /// Is called when the task's runtime has shut down. Returns whether the task is still needed, and so
    /// moves to shajara's own.
    fn lose_runtime(&mut self) -> bool {
        true
    }

    /// Whether the task's tree follows a paused runtime's clock, and so ends with that runtime.
    fn follows_paused_clock(&self) -> bool {
        false
    }
}

impl<F: FnMut(&mut Context<'_>) -> Poll<()> + Send + Unpin + 'static> BackgroundTask for F {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self(context)
    }
}

/// What a task is for, which decides where it runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// A tree that has not been cancelled.
    Work,
    Cleanup,
    /// Cleanup that the end of a run waits for before it stops tokio.
    LastCleanup,
}
