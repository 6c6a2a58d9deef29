//! The *home* of a local launch: the thread that made it, which alone runs its background tasks.
//!
//! Any thread may cancel the launch or wake its task. That only queues a poll at home, and wakes those
//! who serve the queue there:
//!
//! - an [`Attendant`], which is a future that may be waiting for such a task: a `run`, a local launch,
//!   or the wait for a `Scope`;
//! - a [`Pump`], which is a task of the thread's own executor;
//! - the end of the thread.
//!
//! The tasks belong to the home and to no executor, so an executor that shuts down loses none. The
//! queue is never served inside a tree, since a poll could then need the lock of that very tree.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, Write, stderr};
use std::mem::{self, ManuallyDrop};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::thread;

use async_task::Runnable;

use super::ambient::Ambient;
use super::run_state::RunState;
use super::{background, stall};
use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::error::{RawFailure, ScopeError, call_out, catch, report};
use crate::host::executors::{self, RuntimeHandle};
use crate::host::lifecycle::launched::{Launched, Stop};
use crate::host::lifecycle::owner;
use crate::host::lifecycle::task::{Purpose, Task};
use crate::kernel::{Membership, TreeSet, Watch, running};

type Spawner = dyn Fn(Pin<Box<dyn Future<Output = ()>>>);

std::thread_local! {
    /// Has no destructor, so that the destructors of other thread-locals can drop launches.
    static HOME: ManuallyDrop<RefCell<Option<Arc<Home>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
    static END: EndOfThread = const { EndOfThread };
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
    find_driver();
}

#[derive(Default)]
pub(crate) struct Home {
    launches: TreeSet<Launched>,
    /// The launches that have a background task. Its watchers are those who serve the queue.
    tasks: TreeSet<Launched>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    polls: VecDeque<Runnable>,
    /// How many pumps have started.
    pumps: u64,
    /// Whether the pump that started last is still there.
    has_pump: bool,
    has_warned: bool,
}

impl Home {
    /// Returns the home for a launch that this thread makes.
    pub(crate) fn here() -> Option<Arc<Self>> {
        let new = || {
            // Thread-locals are destroyed newest first, and the last cleanup may still need tokio's.
            let _ = RuntimeHandle::current();
            let _ = END.try_with(|_| ());
            Arc::default()
        };
        Some(HOME.with(|home| home.borrow_mut().get_or_insert_with(new).clone()))
    }

    /// Has the end of the thread cancel `launched`.
    pub(crate) fn admit(&self, launched: Arc<Launched>) -> Membership<Launched> {
        self.launches.insert(launched)
    }

    /// Has the queue served until `launched` has ended.
    pub(crate) fn expect_task(&self, launched: Arc<Launched>) -> Membership<Launched> {
        self.tasks.insert(launched)
    }

    pub(crate) fn spawn(self: Arc<Self>, ambient: Ambient, purpose: Purpose, mut task: impl Task) {
        let task = poll_fn(move |context| {
            // The thread may be outside the launch's runtime by now, or may never have had one.
            let runtime = match purpose {
                Purpose::Work => None,
                _ if background::needs_own_runtime(&ambient, purpose) => {
                    background::use_own_runtime(&ambient)
                }
                _ => ambient.runtime.clone(),
            };
            background::poll(&ambient, runtime.as_ref(), &mut task, context)
        });
        let schedule = move |poll| {
            let mut state = self.state.lock();
            state.polls.push_back(poll);
            let was_empty = state.polls.len() == 1;
            drop(state);
            if was_empty {
                self.tasks.notify();
            }
        };
        let (first_poll, task) = async_task::spawn(task, schedule);
        task.detach();
        first_poll.schedule();
    }

    #[inline]
    fn current() -> Option<Arc<Self>> {
        HOME.with(|home| home.borrow().clone())
    }

    fn current_with_tasks() -> Option<Arc<Self>> {
        Self::current().filter(|home| !home.tasks.is_empty())
    }

    /// Runs the polls that are queued now.
    fn run_queued(&self) {
        if !running::is_in_tree() {
            let polls = mem::take(&mut self.state.lock().polls);
            serving(|| polls.into_iter().for_each(|poll| _ = poll.run()));
        }
    }

    /// Cancels every launch, and blocks until they have cleaned up.
    fn close(&self) {
        // Code in a tree has called `exit`, and the cleanup may be waiting for that very code.
        if running::is_in_tree() {
            return;
        }
        self.launches
            .cancel(|launched| launched.cancel(Stop::Requested));
        let stalled = stall::wait(&self.tasks, |_| true);
        if !stalled.is_empty() {
            let text = format!(
                "a thread ended before the cleanup of its local launches, which has stalled and is \
                 dropped by force:\n{}",
                owner::snapshot(stalled.clone(), true)
            );
            let failure = RawFailure::error(io::Error::other(text));
            report(ScopeError::of(Label::OUTSIDE, failure));
            for launched in stalled {
                launched.tree.handle().force_root();
            }
            stall::wait(&self.tasks, |_| true);
        }
    }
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
    let (mut run, mut attendant) = (pin!(run), Attendant::default());
    poll_fn(|context| attendant.poll(context, || true, |context| run.as_mut().poll(context))).await
}

/// Runs `poll` for something that can serve the queue afterwards. Returns whether it was asked to.
fn serving<R>(poll: impl FnOnce() -> R) -> (R, bool) {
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
pub(crate) fn require_driver() {
    let has_driver = IS_ASKED.get().is_some()
        || RUN.with(|run| run.borrow().is_some())
        || SPAWNER.try_with(|it| it.borrow().is_some()).unwrap_or(true)
        || Home::here().is_some_and(|home| executors::spawn_local(Pump::new(home)));
    assert!(
        has_driver,
        "`spawn_local` was called on a thread with no local executor: call it inside `shajara::run`, a \
         local launch or a `LocalSet`, or after `shajara::set_local_spawner`"
    );
}

/// Tells the driver that [`require_driver`] has found of a new task.
pub(crate) fn wake_driver() {
    if let Some(home) = Home::current_with_tasks() {
        hand_to_known_driver(&home);
    }
}

/// Arranges for this thread's queue to be served until its tasks have ended.
fn find_driver() {
    if let Some(home) = Home::current_with_tasks()
        && !hand_to_known_driver(&home)
    {
        look_for_local_set(home);
    }
}

/// Like [`find_driver`], but first runs the queue here. Most cleanup never waits, and then needs no executor.
pub(crate) fn finish_or_find_driver() {
    if let Some(home) = Home::current_with_tasks()
        && !hand_to_known_driver(&home)
    {
        // During a panic, the cleanup would poison each lock that it takes.
        if !thread::panicking() {
            home.run_queued();
        }
        find_driver();
    }
}

fn hand_to_known_driver(home: &Arc<Home>) -> bool {
    if let Some(run) = RUN.with(|run| run.borrow().clone()) {
        run.wake();
    } else if IS_ASKED.get().is_some() {
        IS_ASKED.set(Some(true));
    } else if END.try_with(|_| ()).is_err() {
        home.close();
    } else if let Ok(Some(spawner)) = SPAWNER.try_with(|spawner| spawner.borrow().clone()) {
        call_out(|| spawner(Box::pin(Pump::new(home.clone()))));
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
    let pump = Pump::new(home);
    if cfg!(panic = "unwind")
        && let Err(refusal) = catch(|| executors::spawn_local(pump))
    {
        refusal.discard();
    }
}

/// Serves the queue of the thread that polls it, on behalf of a future.
#[derive(Default)]
pub(crate) struct Attendant(Option<Watch<Launched>>);

impl Attendant {
    /// Calls `poll`, and then serves the queue if the future `is_needed` for that, has left a task in
    /// it, or finds that no pump does.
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
                find_driver();
            }
            return poll;
        }
        let (poll, is_asked) = serving(|| poll(context));
        if let Some(home) = Home::current() {
            let is_bound = self.leave() || is_asked || !home.state.lock().has_pump;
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

/// Serves the queue until every task has ended, or a newer pump has started. The newer one takes over
/// because the executor of the older may have stopped without dropping it.
struct Pump {
    home: Arc<Home>,
    /// Its number, and its place among those who serve the queue, once it has started.
    started: Option<(u64, Watch<Launched>)>,
}

impl Pump {
    fn new(home: Arc<Home>) -> Self {
        let started = None;
        Self { home, started }
    }
}

impl Future for Pump {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { home, started } = self.get_mut();
        let own = started.take().map(|(number, _)| number);
        let mut state = home.state.lock();
        if own.is_some_and(|own| own != state.pumps) {
            return Poll::Ready(());
        }
        let replaces_another = own.is_none() && mem::replace(&mut state.has_pump, true);
        state.pumps += u64::from(own.is_none());
        let number = state.pumps;
        drop(state);
        if replaces_another {
            home.tasks.notify();
        }
        *started = Some((number, home.tasks.watch(context.waker())));
        home.run_queued();
        if home.tasks.is_empty() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        let own = self.started.take().map(|(number, _)| number);
        let is_unserved = !self.home.tasks.is_empty() && !self.home.tasks.is_watched();
        let mut state = self.home.state.lock();
        if own == Some(state.pumps) {
            state.has_pump = false;
        }
        if is_unserved && !mem::replace(&mut state.has_warned, true) {
            drop(state);
            // If standard error is closed, there is nowhere to say this.
            let _ = writeln!(
                stderr(),
                "shajara: a local launch has work left, and its thread has no executor for it. It goes \
                 on when the thread next waits for shajara, or ends. Keep a `LocalSet` running, or call \
                 `shajara::set_local_spawner`."
            );
        }
    }
}

struct EndOfThread;

impl Drop for EndOfThread {
    fn drop(&mut self) {
        if let Some(home) = Home::current() {
            call_out(|| home.close());
            // A launch that a later destructor drops has been finished here.
            HOME.with(|home| home.take());
        }
    }
}
