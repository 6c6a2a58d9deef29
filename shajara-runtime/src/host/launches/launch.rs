//! `launch` and `start`: a tree as a future for any executor (rules 23 and 38).

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use super::inherit::Inheritance;
use super::root::{RootOutput, root_job};
use crate::base::sync::Arc;
use crate::error::{Outcome, ScopeError, catch, report};
use crate::host::lifecycle::launched::{Launched, Poller};
use crate::host::lifecycle::scope::{ScopeLaunches, request};
use crate::kernel::{IntoRoutine, Job, Join, TreeHandle, budgeted, running};
use crate::sys::{SendIfThreaded, executor};

/// Makes a future of a routine, for any executor. Nothing runs until it is polled.
///
/// The routine is the entry of a new tree, and returns a `Result` or `()`. For a function with an
/// output of its own, such as a handler, write `#[routine] async fn` instead. For a routine that is
/// not `Send`, use [`launch_local`](crate::launch_local).
///
/// A launch that is first polled inside a process inherits that process's context, deadline, clock and grace
/// period. Any other inherits from the caller of this function, and has no deadline.
///
/// Dropping the future cancels the tree, and its cleanup still finishes, in the background. A process that
/// drops it waits for that. Failures in the cleanup go to the [report hook](crate::set_report_hook). The end
/// of the [`run`](crate::run) that it began in, or else of the program, cancels it and waits. To cancel many
/// launches and wait for them, use a [`Scope`](crate::Scope).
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
    Launch::new(root_job(routine), Arc::default(), Inheritance::here())
}

/// Starts a routine that runs without being polled, and returns its handle. A value can hold that, as a client
/// holds its connection's task.
///
/// Awaiting the handle gives the result. Dropping it cancels the routine, whose cleanup still finishes. A
/// failure that nobody takes goes to the [report hook](crate::set_report_hook).
///
/// The routine belongs to no scope of the caller. It inherits the clock, and no context or deadline. It runs as
/// a task of the current tokio runtime, or else on one of shajara's own threads. The end of its
/// [`run`](crate::run), or of the program, cancels it as a daemon: after the other launches, newest first.
///
/// ```
/// use futures_lite::future::block_on;
/// use shajara::prelude::*;
///
/// let (numbers, inbox) = shajara::channel::<u32>(8);
/// let adder = shajara::start(work!(move || -> Result<u32> {
///     let mut sum = 0;
///     while let Ok(number) = inbox.recv().await {
///         sum += number;
///     }
///     Ok(sum)
/// }));
/// (1..=4).for_each(|number| numbers.send_blocking(number).unwrap());
/// drop(numbers);
/// assert_eq!(block_on(adder).unwrap(), 10);
/// ```
pub fn start<R>(routine: R) -> Launch<<R::Returns as RootOutput>::Value>
where
    R: IntoRoutine<Routine: Send + 'static, Returns: RootOutput<Value: Send + 'static>>,
{
    let mut launch = Launch::new(root_job(routine), Arc::default(), Inheritance::clock_only());
    launch.start_task(None);
    launch
}

/// The future of [`launch`] or [`Scope::launch`](crate::Scope::launch), and the handle of [`start`] or
/// [`Scope::start`](crate::Scope::start).
#[must_use = "dropping a launch cancels it, and one from `launch` does nothing unless it is awaited"]
pub struct Launch<T> {
    /// `None` once the future has returned its result.
    launched: Option<Arc<Launched>>,
    join: Join<T>,
    /// Is taken when the tree starts.
    inherited: Option<Inheritance>,
    /// Tells the task that last polled the future from another. It is the address of its waker's data.
    poller: Option<usize>,
    /// Whether an owner had cancelled the tree when the future returned its result.
    was_canceled: bool,
}

impl<T: SendIfThreaded + 'static> Launch<T> {
    pub(crate) fn new<W: SendIfThreaded + 'static>(
        job: Job<W, T>,
        handle: Arc<TreeHandle>,
        inherited: Inheritance,
    ) -> Self {
        let (tree, join) = job.into_tree(handle);
        Self::of(Launched::new(tree, None), join, inherited)
    }
}

impl<T> Launch<T> {
    /// Cancels the routine now. The future waits for its cleanup, and gives its value if it had finished.
    ///
    /// Inside the routine itself, the future waits for nothing.
    ///
    /// # Errors
    ///
    /// If the routine or its cleanup has failed, or its run has ended.
    ///
    /// ```
    /// use futures_lite::future::block_on;
    /// use shajara::prelude::*;
    ///
    /// let (log, lines) = std::sync::mpsc::channel();
    /// let heartbeat = shajara::start(work!(move || {
    ///     defer!(log.send("signed off")?);
    ///     sleep!(60min);
    ///     Ok(())
    /// }));
    /// assert_eq!(block_on(heartbeat.cancel()).unwrap(), None);
    /// assert_eq!(lines.try_recv(), Ok("signed off"));
    /// ```
    pub fn cancel(mut self) -> impl Future<Output = Result<Option<T>, ScopeError>> {
        let was_outlived = self.begin_cancel();
        poll_fn(move |context| self.poll_cancel(was_outlived, context))
    }

    /// Returns whether the end of its run had already ended the launch. That is no error for a caller that
    /// the same end is waiting for.
    pub(super) fn begin_cancel(&mut self) -> bool {
        let Some(launched) = &self.launched else {
            return false;
        };
        launched.cancel_by_handle();
        launched.has_outlived_owner() && Launched::ending_of_caller().is_none()
    }

    pub(super) fn poll_cancel(
        &mut self,
        was_outlived: bool,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<T>, ScopeError>> {
        if self.launched.as_ref().is_none_or(Launched::encloses_caller) {
            self.abandon(|_| None);
            return Poll::Ready(Ok(None));
        }
        Poll::Ready(match ready!(Pin::new(self).poll(context)) {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.has_failures() || was_outlived => Err(error),
            Err(_) => Ok(None),
        })
    }

    pub(crate) fn of(launched: Arc<Launched>, join: Join<T>, inherited: Inheritance) -> Self {
        Self {
            launched: Some(launched),
            join,
            inherited: Some(inherited),
            poller: None,
            was_canceled: false,
        }
    }

    /// Makes the future of a tree that has been polled already.
    pub(crate) fn started(launched: Arc<Launched>, join: Join<T>) -> Self {
        Self {
            launched: Some(launched),
            join,
            inherited: None,
            poller: None,
            was_canceled: false,
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.launched.is_none()
    }

    pub(crate) fn launched(&self) -> &Arc<Launched> {
        (self.launched.as_ref()).expect("a `Launch` was polled after it gave its result")
    }

    /// Starts the tree as a task. Returns false if `scope` has refused it.
    pub(crate) fn start_task(&mut self, scope: Option<&ScopeLaunches>) -> bool {
        let options = self.inherited.take().expect("a launch starts once").take();
        self.launched()
            .start_task(options, scope.map(ScopeLaunches::access))
    }

    /// Gives up the future, and starts the tree as a task of `scope`.
    pub(crate) fn spawn(&mut self, scope: &ScopeLaunches) {
        drop(self.join.take());
        self.launched().detach();
        let is_admitted = self.start_task(Some(scope));
        if let Some(refused) = self.launched.take().filter(|_| !is_admitted) {
            report(refused.refusal());
        }
    }

    /// Tells a stream's launch that `reader` is about to poll the stream. The first call starts the tree.
    pub(super) fn visit_stream(&mut self, reader: &Waker) {
        let poller = self.note_poller(reader);
        match self.inherited.take() {
            Some(mut inherited) => self
                .launched()
                .start_stream(inherited.take_for_poll(), request::admit),
            None => self.launched().visit(poller),
        }
    }

    fn note_poller(&mut self, waker: &Waker) -> Poller {
        let poller = Some(waker.data().addr());
        if std::mem::replace(&mut self.poller, poller) == poller {
            Poller::Same
        } else {
            Poller::New
        }
    }

    /// Does what dropping the future does. `error_in` drops a value that the tree has left, and
    /// returns the error in it, if any.
    pub(crate) fn abandon(&mut self, error_in: fn(T) -> Option<ScopeError>) {
        let Some(launched) = self.launched.take() else {
            return;
        };
        let unclaimed = catch(|| self.join.take().and_then(error_in)).unwrap_or_else(|panic| {
            Some(ScopeError::of(
                launched.tree.label().clone(),
                panic.into_raw(),
            ))
        });
        launched.abandon(unclaimed);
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
        // A new launch does not wait for the executor, and one in a process uses that tree's time.
        if self.poller.is_some() && !running::is_in_tree() && !executor::may_poll(context.waker()) {
            return Poll::Pending;
        }
        let of_budget = Context::from_waker(context.waker());
        budgeted(&of_budget, || self.poll_at_once(context))
    }

    /// Like `poll_outcome`, whether or not the executor's thread has time for it.
    pub(crate) fn poll_at_once(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<(Outcome, &mut Join<T>)> {
        let poller = self.note_poller(context.waker());
        let mut options = self.inherited.take().map(|mut it| it.take_for_poll());
        let outcome =
            ready!(
                self.launched()
                    .poll(context, options.as_mut(), request::admit, poller)
            );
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
