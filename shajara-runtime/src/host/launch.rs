//! `launch`: a tree as a future for any executor (rules 23 and 38).

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::launched::Launched;
use super::root::{RootOutput, root_job};
use crate::base::sync::Arc;
use crate::error::{ScopeError, catch};
use crate::kernel::{IntoRoutine, Job, Join, Observer, Outcome, TreeHandle, TreeOptions, running};
use crate::observe::default_observers;
use crate::sys::{SendIfThreaded, executor};

/// Makes a future of a routine, for any executor. Nothing runs until it is polled.
///
/// The routine is the entry of a new tree, and returns a `Result` or `()`. For a function with an
/// output of its own, such as a handler, write `#[routine] async fn` instead. For a routine that is
/// not `Send`, use [`launch_local`](crate::launch_local).
///
/// A launch that is first polled inside a process belongs to that process. It inherits the context,
/// the deadline, the clock and the grace period, and if it is dropped, the process's own cleanup waits
/// for it. Elsewhere it inherits from its [`Scope`](crate::Scope), if it has one.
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
pub fn launch<R>(routine: R) -> Launch<<R::Returns as RootOutput>::Value>
where
    R: IntoRoutine<Routine: Send + 'static, Returns: RootOutput<Value: Send + 'static>>,
{
    Launch::new(root_job(routine), Arc::default())
}

/// The future of [`launch`] or [`Scope::launch`](crate::Scope::launch).
#[must_use = "a launch does nothing unless it is awaited or spawned, and dropping it cancels it"]
pub struct Launch<T> {
    /// `None` once the future has returned its result.
    launched: Option<Arc<Launched>>,
    join: Join<T>,
    /// The observers that the tree gets from where the launch was made, until its first poll.
    observers: Vec<Arc<dyn Observer>>,
    /// Tells the task that last polled the future from another. It is the address of its waker's data.
    poller: Option<usize>,
    /// Whether an owner had cancelled the tree when the future returned its result.
    was_canceled: bool,
}

impl<T: SendIfThreaded + 'static> Launch<T> {
    pub(super) fn new<W: SendIfThreaded + 'static>(
        job: Job<W, T>,
        handle: Arc<TreeHandle>,
    ) -> Self {
        let (tree, join) = job.into_tree(handle);
        Self::of(Arc::new(Launched::new(tree, None)), join)
    }
}

impl<T> Launch<T> {
    pub(super) fn of(launched: Arc<Launched>, join: Join<T>) -> Self {
        Self {
            launched: Some(launched),
            join,
            observers: default_observers(false),
            poller: None,
            was_canceled: false,
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.launched.is_none()
    }

    /// Starts the tree with `options` instead of what it would inherit. It gets no owner.
    pub(super) fn start_alone(&mut self, mut options: TreeOptions) {
        options.observers.append(&mut self.observers);
        self.launched().start_alone(options);
    }

    pub(super) fn launched(&self) -> &Arc<Launched> {
        (self.launched.as_ref()).expect("a `Launch` was polled after it gave its result")
    }

    /// Takes the owner of the place where the launch is being polled, if it has none.
    pub(super) fn find_owner(&mut self) {
        let observers = &mut self.observers;
        (self.launched.iter()).for_each(|launched| launched.find_owner(observers));
    }

    /// Gives up the future, and runs the tree as a task. Nothing that is polling here owns it.
    pub(super) fn spawn(mut self) {
        drop(self.join.take());
        if let Some(launched) = self.launched.take() {
            launched.spawn(std::mem::take(&mut self.observers));
        }
    }

    /// Does what dropping the future does. `error_in` drops a value that the tree has left, and
    /// returns the error in it, if any.
    pub(super) fn abandon(&mut self, error_in: fn(T) -> Option<ScopeError>) {
        let Some(launched) = self.launched.take() else {
            return;
        };
        let unclaimed = catch(|| self.join.take().and_then(error_in)).unwrap_or_else(|panic| {
            Some(ScopeError::of(
                launched.tree.label().clone(),
                panic.into_raw(),
            ))
        });
        launched.drop_future(unclaimed);
    }

    pub(super) fn was_canceled(&self) -> bool {
        self.was_canceled
    }

    /// Polls the tree. Even if that gives an error, the entry may have left a value.
    #[inline]
    pub(super) fn poll_outcome(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<(Outcome, &mut Join<T>)> {
        // The first poll always starts the tree, and a launch in a process uses that tree's time.
        if self.poller.is_some() && !running::is_in_tree() && !executor::may_poll(context.waker()) {
            return Poll::Pending;
        }
        self.poll_at_once(context)
    }

    /// Like `poll_outcome`, whether or not the executor's thread has time for it.
    pub(super) fn poll_at_once(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<(Outcome, &mut Join<T>)> {
        self.find_owner();
        let poller = Some(context.waker().data().addr());
        let has_moved = std::mem::replace(&mut self.poller, poller) != poller;
        let outcome = ready!(self.launched().poll_in_foreground(context, has_moved));
        self.was_canceled =
            (self.launched.take()).is_some_and(|it| it.tree.handle().is_cancel_requested());
        Poll::Ready((outcome, &mut self.join))
    }
}

impl<T> Unpin for Launch<T> {}

impl<T> Future for Launch<T> {
    type Output = Result<T, ScopeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let poll = self.get_mut().poll_outcome(context);
        poll.map(|(outcome, join)| join.conclude(outcome))
    }
}

impl<T> Drop for Launch<T> {
    fn drop(&mut self) {
        self.abandon(|_| None);
    }
}

impl<T> fmt::Debug for Launch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let launched = self.launched.as_ref();
        let name = launched.map(|launched| launched.tree.label().name());
        f.debug_struct("Launch").field("name", &name).finish()
    }
}
