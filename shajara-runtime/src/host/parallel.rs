//! `parallel!`: the child scope is the root of a tree of its own, driven by the CPU pool.
//!
//! The calling process does what a tree does for an ordinary child scope. It passes a cancellation
//! down, is not dropped before the scope has converged, and passes failures to its own scope if it
//! has to stop before it can return them.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{io, mem};

use async_task::FallibleTask;

use super::ambient::Ambient;
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::error::{RawFailure, ScopeError};
use crate::kernel::{Attachment, Cx, Job, Outcome, Root, SharedTree, TreeOptions, running};
use crate::observe::default_observers;
use crate::sys::{CORES, executor};

/// Implements `parallel!`.
pub fn parallel<W: Send, T: Send>(_: Cx<'_>, job: Job<W, T>) -> Parallel<W, T> {
    let (job, started) = (Some(job), None);
    let share = Root::share;
    Parallel {
        job,
        started,
        share,
    }
}

/// The future of [`parallel`].
pub struct Parallel<W, T> {
    job: Option<Job<W, T>>,
    started: Option<(Root<W, T>, RemoteSubtree)>,
    /// Stands for the `Send` bounds, which rustc would report a second time if the future had them.
    share: fn(&Root<W, T>) -> Arc<SharedTree>,
}

impl<W, T> Unpin for Parallel<W, T> {}

impl<W, T> Future for Parallel<W, T> {
    type Output = Result<T, ScopeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        if let Some(job) = this.job.take_if(|_| !running::must_stop()) {
            let (mut options, ambient) = (TreeOptions::for_subtree(), Ambient::current());
            options.observers.extend(default_observers(false));
            let root = Root::new(job, options);
            let subtree = RemoteSubtree::start((this.share)(&root), ambient);
            this.started = Some((root, subtree));
            // Always suspend once, however soon the work ends, so that a loop of `parallel!` cannot
            // starve other processes.
            context.waker().wake_by_ref();
            return running::wait_through_cancel();
        }
        // No tree was started because the caller is cancelled. The caller stops here.
        let Some((_, subtree)) = &mut this.started else {
            return Poll::Pending;
        };
        let Poll::Ready(outcome) = subtree.poll(context) else {
            return running::wait_through_cancel();
        };
        let (root, subtree) = this.started.take().expect("the subtree was just polled");
        subtree.attachment.end(&outcome);
        match root.conclude(outcome) {
            // The same grace period may expire on both threads at once, and is reported only once.
            Err(error) if running::is_forced() && error.is_only_an_expiry() => {}
            Err(error) if running::must_stop() => running::pass_up(error),
            Ok(_) if running::is_forced() => {}
            result => return Poll::Ready(result),
        }
        Poll::Pending
    }
}

/// The caller's handle to a tree that runs on the pool.
struct RemoteSubtree {
    tree: Arc<SharedTree>,
    attachment: Attachment,
    handover: Arc<PoolHandover>,
    /// The pool task, whose output is `None` if the caller claimed the tree first. When there is no
    /// task, the caller polls the tree itself, and the tree then only has to stop.
    on_pool: Option<FallibleTask<Option<Outcome>>>,
    forced: bool,
}

/// What the caller and the pool share.
#[derive(Default)]
struct PoolHandover {
    /// Set by whichever polls the tree first: a pool thread, or a cancelled caller.
    claimed: AtomicBool,
    /// The error with which the pool failed to spawn a thread, and so dropped the task.
    refusal: Mutex<Option<io::Error>>,
}

impl RemoteSubtree {
    fn start(tree: Arc<SharedTree>, ambient: Ambient) -> Self {
        let attachment = Attachment::new(tree.clone(), &tree.handle);
        let handover = Arc::<PoolHandover>::default();
        let (driven, claim, refused) = (tree.clone(), handover.clone(), handover.clone());
        let drive = async move {
            if claim.claimed.swap(true, AcqRel) {
                return None;
            }
            let poll = |context: &mut Context<'_>| {
                let poll =
                    ambient.enter(|| executor::with_budget(|| driven.poll(context, || true)));
                poll.expect("only the pool polls this tree")
            };
            Some(poll_fn(poll).await)
        };
        let task = CORES.spawn(drive, move |error| *refused.refusal.lock() = Some(error));
        Self {
            tree,
            attachment,
            handover,
            on_pool: Some(task.fallible()),
            forced: false,
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Outcome> {
        if running::is_forced() && !mem::replace(&mut self.forced, true) {
            self.tree.handle.force_root();
        }
        // Work that has not started only has to be dropped, which needs no free thread.
        if running::must_stop() && !self.handover.claimed.swap(true, AcqRel) {
            self.on_pool = None;
        }
        if let Some(on_pool) = &mut self.on_pool {
            if let Some(Some(outcome)) = ready!(Pin::new(on_pool).poll(context)) {
                return Poll::Ready(outcome);
            }
            let refusal = self.handover.refusal.lock().take();
            let refusal = refusal.expect("the pool drops a tree only when it has no thread");
            self.tree.handle.fail_root(RawFailure::error(refusal));
            self.on_pool = None;
        }
        self.tree
            .poll(context, || true)
            .expect("a subtree is not polled after its outcome")
    }
}
