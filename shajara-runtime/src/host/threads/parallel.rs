//! `parallel!`: the child scope is the root of a tree of its own, on another core.
//!
//! The calling process does what a tree does for an ordinary child scope. It passes a cancellation
//! down, is not dropped before the scope has converged, and passes failures to its own scope if it
//! has to stop before it can return them.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::arms::{ParallelArms, on_cores};
use crate::error::ScopeError;
use crate::kernel::{ArmMode, Cx, Job, running};
use crate::ops::{Arms, NextItem, SourceKind, WakeOn};

/// Implements `parallel!`.
pub fn parallel<W: Send, T: Send>(_: Cx<'_>, job: Job<W, T>) -> Parallel<W, T> {
    Parallel {
        job: Some(job),
        arm: None,
        start: on_cores,
    }
}

/// The future of [`parallel`].
pub struct Parallel<W, T> {
    job: Option<Job<W, T>>,
    arm: Option<Box<ParallelArms<W, T>>>,
    /// Stands for the `Send` bounds, which rustc would report a second time if the future had them.
    start: fn(ArmMode, SourceKind) -> ParallelArms<W, T>,
}

impl<W, T> Unpin for Parallel<W, T> {}

impl<W, T> Future for Parallel<W, T> {
    type Output = Result<T, ScopeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        if let Some(job) = this.job.take_if(|_| !running::must_stop()) {
            // Like an iterator's item, the work is dropped if it is cancelled before it starts.
            let arm = (this.start)(ArmMode::Success, SourceKind::Iterator);
            let arm = this.arm.insert(Box::new(arm));
            arm.start(job, NextItem::Later, context);
            // Always suspend once, however soon the work ends, so that a loop of `parallel!` cannot
            // starve other processes.
            return arm.wait(WakeOn::LastEnd);
        }
        // No tree was started because the caller is cancelled. The caller stops here.
        let Some(arm) = &mut this.arm else {
            return Poll::Pending;
        };
        let Some(ended) = arm.ended(context) else {
            return arm.wait(WakeOn::LastEnd);
        };
        this.arm = None;
        match ended.result {
            Err(error) if running::must_stop() => running::pass_up(error),
            Ok(_) if running::is_forced() => {}
            result => return Poll::Ready(result),
        }
        Poll::Pending
    }
}
