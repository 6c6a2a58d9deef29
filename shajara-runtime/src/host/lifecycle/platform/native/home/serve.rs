//! Finds an executor on this thread to serve its home's queue, and serves the queue from a future.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::mem::ManuallyDrop;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::thread;

use super::queue_task::QueueTask;
use super::{END, Home};
use crate::base::sync::Arc;
use crate::error::{call_out, catch};
use crate::host::executors;
use crate::host::lifecycle::owner::OwnedLaunch;
use crate::host::lifecycle::platform::native::run_state::RunState;
use crate::host::lifecycle::platform::native::stranded;
use crate::kernel::running;
use crate::shared::Watch;

type Spawner = dyn Fn(Pin<Box<dyn Future<Output = ()>>>);

std::thread_local! {
    static SPAWNER: RefCell<Option<Rc<Spawner>>> = const { RefCell::new(None) };
    /// `Some` during a poll of something that can serve the queue, and true once it is asked to.
    static IS_ASKED: Cell<Option<bool>> = const { Cell::new(None) };
}

thread_local! {
    /// Wakes the run that is blocking this thread, which serves the queue.
    static RUN: ManuallyDrop<RefCell<Option<Waker>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Says how to start a task on this thread's executor, which then runs the cleanup of this thread's dropped
/// [local launches](crate::launch_local), and the routines of [`Scope::spawn_local`](crate::Scope::spawn_local).
///
/// A browser needs no spawner. Nor do tokio's `LocalSet` and actix, unless the program is built with
/// `panic = "abort"` or without the feature `tokio`.
///
/// ```
/// use std::rc::Rc;
///
/// let executor = Rc::new(async_executor::LocalExecutor::new());
/// let spawner = Rc::clone(&executor);
/// shajara::set_local_spawner(move |task| spawner.spawn(task).detach());
/// ```
pub fn set_local_spawner(spawner: impl Fn(Pin<Box<dyn Future<Output = ()>>>) + 'static) {
    drop(SPAWNER.replace(Some(Rc::new(spawner))));
    find_executor();
}

/// Awaits the future of a run, and serves this thread's queue meanwhile.
pub(crate) async fn serve_during<F: Future>(run: F) -> F::Output {
    struct Outer(Option<Waker>);

    impl Drop for Outer {
        fn drop(&mut self) {
            RUN.with(|run| run.replace(self.0.take()));
        }
    }

    let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    let _outer = Outer(RUN.with(|run| run.replace(Some(waker))));
    serve_until(run).await
}

/// Awaits the end of some cleanup. Meanwhile, this thread runs the polls that no other will: the stranded
/// ones, and those of its own queue.
pub(crate) async fn wait_for_cleanup(end: impl Future<Output = ()>) {
    stranded::run_during(serve_until(end)).await;
}

async fn serve_until<F: Future>(future: F) -> F::Output {
    let (mut future, mut queue_poller) = (pin!(future), QueuePoller::default());
    poll_fn(|context| queue_poller.poll(context, || true, |context| future.as_mut().poll(context)))
        .await
}

/// Runs `poll` for something that can serve the queue afterwards. Returns whether it was asked to.
pub(super) fn serving<R>(poll: impl FnOnce() -> R) -> (R, bool) {
    struct Outer(Option<bool>);

    impl Drop for Outer {
        fn drop(&mut self) {
            IS_ASKED.set(self.0);
        }
    }

    let _outer = Outer(IS_ASKED.replace(Some(false)));
    (poll(), IS_ASKED.get() == Some(true))
}

/// Panics unless something will serve this thread's queue.
#[track_caller]
pub(crate) fn require_executor() {
    let has_executor = IS_ASKED.get().is_some()
        || RUN.with(|run| run.borrow().is_some())
        || SPAWNER.try_with(|it| it.borrow().is_some()).unwrap_or(true)
        || Home::here().is_some_and(|home| executors::spawn_local(QueueTask::new(home)));
    assert!(
        has_executor,
        "`spawn_local` was called on a thread with no local executor: call it inside `shajara::run`, a \
         local launch or a `LocalSet`, or after `shajara::set_local_spawner`"
    );
}

/// Tells the executor that [`require_executor`] has found of a new task.
pub(crate) fn wake_executor() {
    if let Some(home) = Home::current_with_tasks() {
        hand_to_known_executor(&home);
    }
}

/// Arranges for this thread's queue to be served until its tasks have ended.
fn find_executor() {
    if let Some(home) = Home::current_with_tasks()
        && !hand_to_known_executor(&home)
    {
        look_for_local_set(home);
    }
}

/// Like [`find_executor`], but first runs the queue here. Most cleanup never waits, and then needs no executor.
pub(crate) fn finish_or_find_executor() {
    if let Some(home) = Home::current_with_tasks()
        && !hand_to_known_executor(&home)
    {
        // During a panic, the cleanup would poison each lock that it takes.
        if !thread::panicking() {
            home.run_queued();
        }
        find_executor();
    }
}

fn hand_to_known_executor(home: &Arc<Home>) -> bool {
    if let Some(run) = RUN.with(|run| run.borrow().clone()) {
        run.wake();
    } else if IS_ASKED.get().is_some() {
        IS_ASKED.set(Some(true));
    } else if END.try_with(|_| ()).is_err() {
        home.close();
    } else if let Ok(Some(spawner)) = SPAWNER.try_with(|spawner| spawner.borrow().clone()) {
        call_out(|| spawner(Box::pin(QueueTask::new(home.clone()))));
    } else {
        return false;
    }
    true
}

/// tokio has no way to ask for a `LocalSet` other than a panic, whose message would puzzle the user of a
/// run. The end of the run, or of this thread, serves the queue there.
fn look_for_local_set(home: Arc<Home>) {
    if RunState::current().is_some() {
        return;
    }
    let task = QueueTask::new(home);
    if cfg!(panic = "unwind")
        && let Err(refusal) = catch(|| executors::spawn_local(task))
    {
        refusal.discard();
    }
}

/// Serves the queue of the thread that polls it, on behalf of a future.
#[derive(Default)]
pub(crate) struct QueuePoller(Option<Watch<dyn OwnedLaunch>>);

impl QueuePoller {
    /// Calls `poll`, and then serves the queue if the future `is_needed` for that, has left a task in
    /// it, or finds that no `QueueTask` does.
    #[inline]
    pub(crate) fn poll<R>(
        &mut self,
        context: &mut Context<'_>,
        is_needed: impl FnOnce() -> bool,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<R>,
    ) -> Poll<R> {
        if running::is_in_tree() {
            let poll = poll(context);
            if poll.is_pending() && is_needed() {
                find_executor();
            }
            return poll;
        }
        let (poll, is_asked) = serving(|| poll(context));
        if let Some(home) = Home::current() {
            let is_bound = self.leave() || is_asked || !home.state.lock().has_queue_task;
            if is_needed() || is_bound && !home.tasks.is_empty() {
                self.0 = Some(home.tasks.watch(context.waker()));
                home.run_queued();
            }
        }
        poll
    }

    /// Stops serving the queue, and returns whether it did.
    pub(crate) fn leave(&mut self) -> bool {
        self.0.take().is_some()
    }
}
