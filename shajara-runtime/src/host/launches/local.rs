//! `launch_local`: a launch whose tree never leaves its thread (rule 45).

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::inherit::Inheritance;
use super::launch::Launch;
use super::root::{RootOutput, Value, root_job};
use crate::base::sync::Arc;
use crate::error::ScopeError;
use crate::host::lifecycle::launched::Launched;
use crate::host::lifecycle::platform::home::{self, Home, QueuePoller};
use crate::host::lifecycle::scope::ScopeLaunches;
use crate::kernel::IntoRoutine;

/// Like [`launch`](crate::launch), for a routine that need not be `Send`: in a browser, a `LocalSet`,
/// actix or a GUI. The tree is only ever polled, cleaned up and dropped on this thread.
///
/// Dropping the future cancels the tree. The first of these that applies then runs its cleanup:
///
/// 1. In a browser, the event loop.
/// 2. The [`run`](crate::run) or the local launch that it was dropped in.
/// 3. The executor that was given to [`set_local_spawner`](crate::set_local_spawner).
/// 4. The drop itself, until the cleanup first waits, and after that tokio's current `LocalSet`.
///
/// With none of them, a warning goes to standard error. The cleanup then goes on whenever this thread
/// polls a local launch, or waits for a [`Scope`](crate::Scope). The end of the thread waits for
/// what is left. If that stalls for ten seconds, it is dropped by force and [reported](crate::set_report_hook).
///
/// ```
/// use std::{cell::Cell, rc::Rc};
///
/// use shajara::prelude::*;
///
/// #[routine]
/// fn count(clicks: Rc<Cell<u32>>) {
///     sleep!(1ms);
///     clicks.set(clicks.get() + 1);
/// }
///
/// let clicks = Rc::new(Cell::new(0));
/// futures_lite::future::block_on(shajara::launch_local(count(clicks.clone()))).unwrap();
/// assert_eq!(clicks.get(), 1);
/// ```
pub fn launch_local<R>(routine: R) -> LocalLaunch<<R::Returns as RootOutput>::Value>
where
    R: IntoRoutine<Routine: 'static, Returns: RootOutput<Value: 'static>>,
{
    new(routine, Inheritance::here())
}

pub(crate) fn new<R>(routine: R, inherited: Inheritance) -> LocalLaunch<Value<R>>
where
    R: IntoRoutine<Routine: 'static, Returns: RootOutput<Value: 'static>>,
{
    let (tree, join) = root_job(routine).into_confined_tree(Arc::default());
    let launched = Launched::new(tree, Home::here());
    LocalLaunch {
        launch: Some(Launch::of(launched, join, inherited)),
        queue_poller: QueuePoller::default(),
        _not_send: std::ptr::null(),
    }
}

/// The future of [`launch_local`] or [`Scope::launch_local`](crate::Scope::launch_local).
///
/// It is not `Send`, whatever its value is.
#[must_use = "a launch does nothing unless it is awaited or spawned, and dropping it cancels it"]
pub struct LocalLaunch<T> {
    /// Is taken only when this is given up.
    launch: Option<Launch<T>>,
    queue_poller: QueuePoller,
    _not_send: *const (),
}

const HELD: &str = "the launch is there until its future is given up";

impl<T> LocalLaunch<T> {
    /// Like [`Launch::cancel`].
    ///
    /// # Errors
    ///
    /// If the routine or its cleanup has failed, or its run has ended.
    pub fn cancel(mut self) -> impl Future<Output = Result<Option<T>, ScopeError>> {
        let was_outlived = self.launch.as_mut().expect(HELD).begin_cancel();
        poll_fn(move |context| {
            if self.launch.as_ref().is_none_or(Launch::has_ended) {
                return Poll::Ready(Ok(None));
            }
            self.poll_and_serve(context, |launch, context| {
                launch.poll_cancel(was_outlived, context)
            })
        })
    }

    pub(crate) fn launched(&self) -> &Arc<Launched> {
        self.launch.as_ref().expect(HELD).launched()
    }

    /// Gives up the future, and runs the tree as a task of this thread.
    pub(crate) fn spawn(mut self, scope: &ScopeLaunches) {
        self.launch.take().expect(HELD).spawn(scope);
        home::wake_executor();
    }

    /// As [`Launch::poll_at_once`].
    pub(crate) fn poll_at_once(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<T, ScopeError>> {
        self.poll_and_serve(context, |launch, context| {
            let poll = launch.poll_at_once(context);
            poll.map(|(outcome, join)| join.conclude(outcome))
        })
    }

    fn poll_and_serve<R>(
        &mut self,
        context: &mut Context<'_>,
        poll: impl FnOnce(&mut Launch<T>, &mut Context<'_>) -> Poll<R>,
    ) -> Poll<R> {
        let launch = self.launch.as_mut().expect(HELD);
        let launched = launch.launched().clone();
        // A launch that an owner has cancelled waits for its own background task.
        let is_needed = || launched.is_cancelling();
        (self.queue_poller).poll(context, is_needed, |context| poll(launch, context))
    }
}

impl<T> Future for LocalLaunch<T> {
    type Output = Result<T, ScopeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        (self.get_mut()).poll_and_serve(context, |launch, context| Pin::new(launch).poll(context))
    }
}

impl<T> Drop for LocalLaunch<T> {
    fn drop(&mut self) {
        let was_serving = self.queue_poller.leave();
        let was_unfinished = self.launch.take().is_some_and(|launch| !launch.has_ended());
        if was_unfinished || was_serving {
            home::finish_or_find_executor();
        }
    }
}

impl<T> fmt::Debug for LocalLaunch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let launch = self.launch.as_ref().expect(HELD);
        f.debug_tuple("LocalLaunch").field(launch).finish()
    }
}
