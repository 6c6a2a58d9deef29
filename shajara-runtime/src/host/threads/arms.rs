//! The arms of `parallel!` and of the option `parallel`: each is the root of a tree of its own.
//!
//! This is the side of the process that waits for them. It queues each new tree in a [`Batch`], whose
//! tasks poll the trees on other threads and queue their outcomes.

use std::mem;
use std::task::{Context, Poll};

use slotmap::DefaultKey;

use super::batch::{Batch, BatchExecutor};
use crate::base::arena::Arena;
use crate::base::sync::Arc;
use crate::error::{Outcome, RawFailure, ScopeError, catch};
use crate::kernel::{
    ArmMode, Job, Member, Root, SharedTree, SubtreeGuard, TreeOptions, arms, running,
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
    /// Each arm's index in start order, and its tree.
    live: Arena<DefaultKey, (usize, Root<W, T>, Member)>,
    started: usize,
    batch: Arc<Batch>,
    guard: SubtreeGuard,
    /// The arm whose failure has cancelled the combinator.
    cause: Option<usize>,
    has_forced: bool,
    /// Stands for the `Send` bounds.
    share: fn(&Root<W, T>) -> Arc<SharedTree>,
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
        Self {
            mode,
            live: Arena::default(),
            started: 0,
            batch: Batch::new(mode, source, options, executor),
            guard,
            cause: None,
            has_forced: false,
            share: Root::share,
        }
    }
}

impl<W, T> ParallelArms<W, T> {
    /// Ends the trees that no thread has started, which needs no free thread. The first gets `failure`.
    fn withdraw(&self, mut failure: Option<RawFailure>) {
        while let Some((key, tree)) = self.batch.withdraw() {
            let mut error = match failure.take() {
                Some(failure) => ScopeError::of(tree.label.clone(), failure),
                None => ScopeError::canceled(tree.label.clone()),
            };
            if let Err(panic) = catch(|| tree.discard()) {
                error = error.and(panic.into_raw());
            }
            self.batch.end(key, Err(error));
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
        self.live.len()
    }

    fn has_room(&self) -> bool {
        // A failure that the process has yet to notice has woken it.
        let has_failed = self.guard.first_failed().is_some() && !running::must_stop();
        !has_failed && self.batch.has_room()
    }

    fn start(&mut self, job: Job<W, T>, _: NextItem, _: &mut Context<'_>) -> Option<ArmResult<T>> {
        let root = Root::new(job, Arc::default());
        let tree = (self.share)(&root);
        let member = self.guard.add(tree.clone());
        let key = self.live.insert((self.started, root, member));
        if let Err(refusal) = self.batch.push(key, self.started, tree) {
            self.withdraw(Some(RawFailure::error(refusal)));
        }
        self.started += 1;
        None
    }

    fn ended(&mut self, _: &mut Context<'_>) -> Option<ArmResult<T>> {
        let end: Option<(_, Outcome)> = self.batch.next_end();
        // In this order, the end of a cancelled arm is never seen before the failure that cancelled it.
        self.notice_failure();
        let (key, outcome) = end?;
        let (number, root, member) = self.live.remove(key).expect("an arm ends once");
        self.live.trim();
        self.guard.remove(member);
        let result = root
            .conclude(outcome)
            .map_err(|error| self.settle(number, error));
        let lost = false;
        Some(ArmResult {
            number,
            result,
            lost,
        })
    }

    fn wait<X>(&mut self, wake_on: WakeOn) -> Poll<X> {
        if self.live.is_empty() {
            return Poll::Pending;
        }
        if running::is_forced() && !mem::replace(&mut self.has_forced, true) {
            self.guard.force();
        }
        if running::is_forced() || running::must_stop() && self.batch.is_chunked {
            self.withdraw(None);
        }
        let wanted = match wake_on {
            WakeOn::AnyEnd => 1,
            WakeOn::LastEnd => self.live.len(),
        };
        self.batch.wake_at(self.started - self.live.len() + wanted);
        running::wait_through_cancel()
    }
}
