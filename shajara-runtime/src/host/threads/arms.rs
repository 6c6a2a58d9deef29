//! The arms of `parallel!` and of the option `parallel`: each is the root of a tree of its own.
//!
//! This is the side of the process that waits for them. It queues each new root in a [`Batch`], whose
//! tasks poll the trees on other threads and queue their ends.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem;
use std::task::{Context, Poll};

use super::batch::{Batch, BatchExecutor};
use crate::base::sync::Arc;
use crate::error::{RawFailure, ScopeError};
use crate::kernel::{
    ArmMode, Job, ParallelRoots, RootEnd, SubtreeGuard, TreeOptions, arms, running,
};
use crate::ops::{ArmResult, Arms, NextItem, SourceKind, WakeOn};

/// Makes arms that run on the threads that compute.
pub fn on_cores<W: Send, T: Send>(mode: ArmMode, source: SourceKind) -> ParallelArms<W, T> {
    ParallelArms::new(mode, source, BatchExecutor::cores)
}

/// Makes arms that run where sockets are polled: on tokio's workers, if the runtime has any.
pub fn on_workers<W: Send, T: Send>(mode: ArmMode, source: SourceKind) -> ParallelArms<W, T> {
    ParallelArms::new(mode, source, BatchExecutor::workers)
}

/// The arms that the running process has on other threads. Dropping this while one is live aborts the program.
pub struct ParallelArms<W, T> {
    mode: ArmMode,
    roots: ParallelRoots<W, T>,
    batch: Arc<Batch>,
    guard: SubtreeGuard,
    /// How many more roots the batch is known to have room for.
    room: Cell<usize>,
    /// The ends that have been taken from the batch, and not yet returned.
    ends: VecDeque<RootEnd>,
    /// The arm whose failure has cancelled the combinator.
    cause: Option<usize>,
    has_forced: bool,
}

impl<W: Send, T: Send> ParallelArms<W, T> {
    fn new(
        mode: ArmMode,
        source: SourceKind,
        executor: fn() -> std::io::Result<BatchExecutor>,
    ) -> Self {
        let (mut guard, mut options) = (SubtreeGuard::new(), TreeOptions::of_process());
        if mode == ArmMode::Every {
            guard.fail_together(&mut options);
        }
        let batch = Batch::new(mode, source, options, guard.handle(), executor);
        guard.list_with(&batch);
        Self {
            mode,
            roots: ParallelRoots::new(),
            batch,
            guard,
            room: Cell::new(0),
            ends: VecDeque::new(),
            cause: None,
            has_forced: false,
        }
    }
}

impl<W, T> ParallelArms<W, T> {
    /// Ends the roots that no thread has started, which needs no free thread. The first gets `failure`.
    fn withdraw(&self, mut failure: Option<RawFailure>) {
        while let Some(root) = self.batch.withdraw() {
            self.batch.end(root.discard(failure.take()));
        }
    }

    /// Cancels the combinator as soon as an arm has failed. The error comes when that arm has ended.
    fn notice_failure(&mut self) {
        if let Some(number) = self.guard.first_failed()
            && !running::is_stopping()
        {
            self.cause = Some(number);
            arms::begin_failing();
        }
    }

    /// Does with an arm's error what the tree does for an arm in it, and returns what is left.
    fn settle(&self, number: usize, error: ScopeError) -> ScopeError {
        // The arm may have been cancelled along with this tree, which has not yet read its inbox.
        let is_stopping = running::is_stopping();
        let bare = error.without_failures();
        match self.mode {
            // The same grace period may expire on both threads at once, and is reported only once.
            _ if running::is_forced() && error.is_only_an_expiry() => {}
            ArmMode::Every if self.cause == Some(number) => arms::fail_with_cause(error.into_raw()),
            ArmMode::Every if is_stopping => running::pass_up(error),
            ArmMode::Every => running::fail(error.into_raw()),
            _ => return error,
        }
        bare
    }
}

impl<W, T> Arms<W, T> for ParallelArms<W, T> {
    fn live(&self) -> usize {
        self.roots.live()
    }

    fn has_room(&self) -> bool {
        // A failure that the process has yet to notice has woken it.
        if self.guard.first_failed().is_some() && !running::must_stop() {
            return false;
        }
        if self.room.get() == 0 {
            self.room.set(self.batch.room());
        }
        self.room.get() > 0
    }

    fn start(&mut self, job: Job<W, T>, _: NextItem, _: &mut Context<'_>) -> Option<ArmResult<T>> {
        self.room.set(self.room.get().saturating_sub(1));
        if let Err(refusal) = self.batch.push(self.roots.send(job)) {
            self.withdraw(Some(RawFailure::error(refusal)));
        }
        None
    }

    fn ended(&mut self, _: &mut Context<'_>) -> Option<ArmResult<T>> {
        if self.ends.is_empty() {
            self.batch.take_ends(&mut self.ends);
        }
        // In this order, the end of a cancelled arm is never seen before the failure that cancelled it.
        self.notice_failure();
        let (number, result) = self.roots.conclude(self.ends.pop_front()?);
        Some(ArmResult {
            number,
            result: result.map_err(|error| self.settle(number, error)),
            lost: false,
        })
    }

    fn wait<X>(&mut self, wake_on: WakeOn) -> Poll<X> {
        if self.roots.live() == 0 {
            return Poll::Pending;
        }
        if running::is_forced() && !mem::replace(&mut self.has_forced, true) {
            self.batch.force();
        }
        if running::is_forced() || running::must_stop() && self.batch.is_chunked {
            self.withdraw(None);
        }
        self.batch.wake_at(match wake_on {
            WakeOn::AnyEnd => 1,
            WakeOn::LastEnd => self.roots.live(),
        });
        running::wait_through_cancel()
    }
}
