//! `launch`: a tree as a future for any executor (rule 23).
//!
//! The future drives the tree until it is dropped, or its [`Scope`](super::Scope) is cancelled.
//! Then the tree is cancelled and orphaned: it finishes in the background, and its outcome goes to
//! the future, unless the future has been dropped.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::ambient::Ambient;
use super::background;
use super::root::{RootOutput, root_job};
use super::scope::Registration;
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::error::{ScopeError, catch, report};
use crate::kernel::{Clock, Job, Join, Outcome, Root, Routine, SharedTree, Subtree, TreeOptions};
use crate::observe::default_observers;

/// Makes a future of a routine, for any executor. Nothing runs until it is polled.
///
/// The routine is the entry of a new tree, on the real clock, and returns a `Result` or `()`.
///
/// Dropping the future cancels the tree, and its cleanup still finishes: on the tokio runtime that
/// last polled the future, or else on one of shajara's own threads. Failures in that cleanup go to
/// the [report hook](crate::set_report_hook). The end of a [`run`](crate::run) waits for the
/// cleanup, and so does the end of the program. To cancel many launches and wait for them, use a
/// [`Scope`](crate::Scope).
///
/// ```
/// use shajara::prelude::*;
///
/// #[routine]
/// fn greet(name: String) -> Result<String> {
///     Ok(timeout!(1min, || format!("hello, {name}"))?)
/// }
///
/// async fn handler() -> Result<String, ScopeError> {
///     shajara::launch(greet("ada".into())).await
/// }
///
/// assert_eq!(futures_lite::future::block_on(handler()).unwrap(), "hello, ada");
/// ```
pub fn launch<R>(routine: R) -> Launch<<R::Output as RootOutput>::Value>
where
    R: Routine<Output: RootOutput<Value: Send + 'static>> + Send + 'static,
{
    Launch::new(root_job(routine), Arc::new)
}

/// The future of [`launch`] or [`Scope::launch`](crate::Scope::launch).
#[must_use = "a launch does nothing unless it is awaited or spawned, and dropping it cancels it"]
pub struct Launch<T> {
    /// `None` once the future has returned its result.
    launched: Option<Arc<Launched>>,
    join: Join<T>,
}

/// The state of a launch, shared by its future, its `Scope` and the background task.
pub(super) struct Launched {
    pub(super) tree: Arc<SharedTree>,
    orphaned: AtomicBool,
    /// Whether a background task drives the tree from the start, and the future only waits.
    is_detached: bool,
    handover: Mutex<Handover>,
    pub(super) owner: Option<Registration>,
}

/// The state that the future and the background task exchange.
#[derive(Default)]
struct Handover {
    /// The ambient context and the waker of the future's last poll.
    poller: Option<(Ambient, Waker)>,
    outcome: Option<Outcome>,
    dropped: bool,
}

impl Launched {
    fn poll_in_foreground(&self, context: &mut Context<'_>) -> Poll<Outcome> {
        let attached = || !self.orphaned.load(Acquire);
        if !self.is_detached
            && attached()
            && let Some(Poll::Ready(outcome)) = self.tree.poll(context, attached)
        {
            self.owner.iter().for_each(Registration::end);
            return Poll::Ready(outcome);
        }
        let poller = (Ambient::current(), context.waker().clone());
        let mut handover = self.handover.lock();
        let (outcome, previous) = (handover.outcome.take(), handover.poller.replace(poller));
        drop((handover, previous));
        outcome.map_or(Poll::Pending, Poll::Ready)
    }

    /// Hands the tree to a background task, which drives it until it ends or is orphaned.
    pub(super) fn drive_in_background(mut self) -> Arc<Self> {
        let ambient = Ambient::current();
        self.handover.get_mut().poller = Some((ambient.clone(), Waker::noop().clone()));
        self.is_detached = true;
        let launched = Arc::new(self);
        let driven = launched.clone();
        background::drive(ambient, move |context| {
            driven.poll_in_background(context, || !driven.orphaned.load(Acquire))
        });
        launched
    }

    /// Cancels the tree, and moves it to the background to finish without its future.
    pub(super) fn orphan(self: &Arc<Self>) {
        if self.orphaned.swap(true, AcqRel) {
            return;
        }
        self.tree.cancel();
        let handover = self.handover.lock();
        let ambient = handover.poller.as_ref().map(|poller| poller.0.clone());
        let unpolled = handover.dropped && ambient.is_none();
        drop(handover);
        // A dropped launch that was never polled has only its entry to drop, so try that inline.
        let mut context = Context::from_waker(Waker::noop());
        if !unpolled || self.poll_in_background(&mut context, || true).is_pending() {
            background::start(self.clone(), ambient.unwrap_or_else(Ambient::current));
        }
    }

    pub(super) fn poll_in_background(
        &self,
        context: &mut Context<'_>,
        allowed: impl FnOnce() -> bool,
    ) -> Poll<()> {
        // `None` means that another task has finished the tree, or will.
        let Some(poll) = self.tree.poll(context, allowed) else {
            return Poll::Ready(());
        };
        poll.map(|outcome| {
            let mut handover = self.handover.lock();
            let poller = handover.poller.take();
            if handover.dropped {
                drop(handover);
                self.report(outcome);
            } else {
                handover.outcome = Some(outcome);
                drop(handover);
                poller.into_iter().for_each(|(_, waker)| waker.wake());
            }
            self.owner.iter().for_each(Registration::end);
        })
    }

    /// Sends an error that the future will never return to the owning scope, or to the report hook.
    fn report(&self, outcome: Outcome) {
        match (outcome, &self.owner) {
            (Ok(()), _) => {}
            (Err(error), Some(owner)) => owner.report(error),
            (Err(error), None) => report(error),
        }
    }
}

impl<T: Send + 'static> Launch<T> {
    /// Makes a tree for `job`. `share` puts the launch in an `Arc`, and may give it an owner first.
    pub(super) fn new<W: Send + 'static>(
        job: Job<W, T>,
        share: impl FnOnce(Launched) -> Arc<Launched>,
    ) -> Self {
        let mut options = TreeOptions::new(Clock::new(false));
        (options.observers, options.is_reusable) = (default_observers(false), true);
        let (tree, join) = Root::new(job, options).detach();
        let (orphaned, handover, owner) = Default::default();
        let launched = Some(share(Launched {
            tree,
            orphaned,
            is_detached: false,
            handover,
            owner,
        }));
        Self { launched, join }
    }
}

impl<T> Future for Launch<T> {
    type Output = Result<T, ScopeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { launched, join } = self.get_mut();
        let tree = launched
            .as_ref()
            .expect("a `Launch` was polled after it gave its result");
        tree.poll_in_foreground(context).map(|outcome| {
            *launched = None;
            join.conclude(outcome)
        })
    }
}

impl<T> Drop for Launch<T> {
    fn drop(&mut self) {
        let Some(launched) = self.launched.take() else {
            return;
        };
        let mut handover = launched.handover.lock();
        handover.dropped = true;
        let outcome = handover.outcome.take();
        drop(handover);
        match outcome {
            Some(outcome) => launched.report(outcome),
            None => launched.orphan(),
        }
        if let Err(panic) = catch(|| drop(self.join.take())) {
            let label = launched.tree.label.clone();
            launched.report(Err(ScopeError::of(label, panic.into_raw())));
        }
    }
}

impl<T> fmt::Debug for Launch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let launched = self.launched.as_ref();
        let name = launched.map(|launched| launched.tree.label.name());
        f.debug_struct("Launch").field("name", &name).finish()
    }
}
