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
use std::io::{self, Write, stderr};
use std::mem::{self, ManuallyDrop};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use async_task::Runnable;
use slotmap::DefaultKey;

use super::background;
use crate::base::label::Label;
use crate::base::slab::Slab;
use crate::base::sync::{Arc, Mutex, Weak};
use crate::error::{RawFailure, ScopeError, call_out, report};
use crate::host::launched::Launched;
use crate::kernel::running;
use crate::sys::{Instant, wake_all};

/// How long the end of a thread waits for cleanup. The thread's executor has stopped by then, so the
/// cleanup may be waiting for something that will never be ready.
const END_LIMIT: Duration = Duration::from_secs(10);
/// How long it then waits for the trees to be dropped by force.
const FORCE_LIMIT: Duration = Duration::from_secs(1);
const MAX_SLEEP: Duration = Duration::from_millis(20);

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
struct Home(Mutex<State>);

#[derive(Default)]
struct State {
    launches: Slab<DefaultKey, Weak<Launched>>,
    /// How many background tasks have not ended.
    duties: usize,
    polls: VecDeque<Runnable>,
    listeners: Slab<DefaultKey, Waker>,
    /// The listener of the pump that started last.
    pump: Option<DefaultKey>,
    has_warned: bool,
}

impl Home {
    #[inline]
    fn current() -> Option<Arc<Self>> {
        HOME.with(|home| home.borrow().clone())
    }

    fn current_with_duties() -> Option<Arc<Self>> {
        Self::current().filter(|home| home.has_duties())
    }

    fn has_duties(&self) -> bool {
        self.0.lock().duties > 0
    }

    /// Applies `change`, and wakes the listeners if that returns true.
    fn notify_if(&self, change: impl FnOnce(&mut State) -> bool) {
        let mut state = self.0.lock();
        if change(&mut state) {
            let listeners = state.listeners.values().cloned().collect();
            drop(state);
            wake_all(listeners);
        }
    }

    fn listen(self: &Arc<Self>, waker: &Waker) -> Listener {
        let waker = waker.clone();
        Listener(self.clone(), self.0.lock().listeners.insert(waker))
    }

    /// Runs the polls that are queued now, and returns whether there were any.
    fn run_queued(&self) -> bool {
        if running::is_in_tree() {
            return false;
        }
        let polls = mem::take(&mut self.0.lock().polls);
        let were_any = !polls.is_empty();
        serving(|| polls.into_iter().for_each(background::run));
        were_any
    }

    /// Cancels every launch, and blocks until they have cleaned up.
    fn close(&self) {
        // Code in a tree has called `exit`, and the cleanup may be waiting for that very code.
        if running::is_in_tree() {
            return;
        }
        self.launches().iter().for_each(Launched::orphan);
        if !self.wait(END_LIMIT) {
            let text = "a thread ended before the cleanup of its local launches, \
                        which is dropped by force";
            let failure = RawFailure::error(io::Error::other(text));
            report(ScopeError::of(Label::OUTSIDE, failure));
            for launched in self.launches() {
                launched.tree.handle().force_root();
            }
            self.wait(FORCE_LIMIT);
        }
    }

    fn launches(&self) -> Vec<Arc<Launched>> {
        let state = self.0.lock();
        state.launches.values().filter_map(Weak::upgrade).collect()
    }

    /// Serves the queue for at most `limit`, and returns whether every task has ended.
    fn wait(&self, limit: Duration) -> bool {
        let start = Instant::now();
        while self.has_duties() && start.elapsed() < limit {
            if !self.run_queued() {
                thread::sleep((start.elapsed() / 8).min(MAX_SLEEP));
            }
        }
        !self.has_duties()
    }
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

/// Runs the polls that are queued for this thread, and returns whether there were any.
pub(super) fn run_queued() -> bool {
    Home::current().is_some_and(|home| home.run_queued())
}

/// Arranges for this thread's queue to be served until its tasks have ended.
pub(in crate::host) fn find_driver() {
    if let Some(home) = Home::current_with_duties()
        && !hand_to_known_driver(&home)
    {
        spawn_on_local_set(Pump::new(home));
    }
}

/// Like [`find_driver`], but runs the queue here rather than look for a `LocalSet`. Most cleanup never
/// waits, and then needs no executor.
pub(in crate::host) fn finish_or_find_driver() {
    if let Some(home) = Home::current_with_duties()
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
    if IS_ASKED.get().is_some() {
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

/// Drops the pump if there is no `LocalSet`. tokio has no way to ask for one, other than a panic.
fn spawn_on_local_set(_pump: Pump) {
    #[cfg(all(feature = "tokio", panic = "unwind"))]
    if tokio::runtime::Handle::try_current().is_ok()
        && let Err(refusal) = crate::error::catch(|| tokio::task::spawn_local(_pump))
    {
        refusal.discard();
    }
}

/// A local launch's entry in its home.
pub(in crate::host) struct Resident(Arc<Home>, DefaultKey);

impl Resident {
    /// Makes this thread the home of `launched`.
    pub(in crate::host) fn here(launched: &Weak<Launched>) -> Option<Self> {
        let home = HOME.with(|home| home.borrow_mut().get_or_insert_with(Self::new_home).clone());
        let key = home.0.lock().launches.insert(launched.clone());
        Some(Self(home, key))
    }

    fn new_home() -> Arc<Home> {
        // Thread-locals are destroyed newest first, and the last cleanup may still need tokio's.
        #[cfg(feature = "tokio")]
        let _ = tokio::runtime::Handle::try_current();
        let _ = END.try_with(|_| ());
        Arc::default()
    }

    pub(in crate::host) fn duty(&self) -> Duty {
        self.0.0.lock().duties += 1;
        Duty(self.0.clone())
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.launches.remove(self.1);
        state.launches.trim();
    }
}

/// A background task that a home has to run, from before it is spawned until it has ended.
pub(in crate::host) struct Duty(Arc<Home>);

impl Duty {
    pub(super) fn spawn(self, task: impl Future<Output = ()> + Send + 'static) {
        let home = self.0.clone();
        let schedule = move |poll| {
            home.notify_if(|state| {
                state.polls.push_back(poll);
                state.polls.len() == 1
            });
        };
        let task = async move {
            let _duty = self;
            task.await;
        };
        let (first_poll, task) = async_task::spawn(task, schedule);
        task.detach();
        first_poll.schedule();
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        self.0.notify_if(|state| {
            state.duties -= 1;
            state.duties == 0
        });
    }
}

/// Has a waker woken when the queue stops being empty, and when the last task ends.
struct Listener(Arc<Home>, DefaultKey);

impl Drop for Listener {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        let waker = state.listeners.remove(self.1);
        state.pump.take_if(|pump| *pump == self.1);
        drop((state, waker));
    }
}

/// Serves the queue of the thread that polls it, on behalf of a future.
#[derive(Default)]
pub(in crate::host) struct Attendant(Option<Listener>);

impl Attendant {
    /// Calls `poll`, and then serves the queue if the future `is_needed` for that, has left a task in
    /// it, or finds that no pump does.
    #[inline]
    pub(in crate::host) fn poll<R>(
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
            let is_bound = self.leave() || is_asked || home.0.lock().pump.is_none();
            if is_needed() || is_bound && home.has_duties() {
                self.0 = Some(home.listen(context.waker()));
                home.run_queued();
            }
        }
        poll
    }

    /// Stops serving the queue, and returns whether it did.
    pub(in crate::host) fn leave(&mut self) -> bool {
        self.0.take().is_some()
    }
}

/// Serves the queue until every task has ended, or a newer pump has started. The newer one takes over
/// because the executor of the older may have stopped without dropping it.
struct Pump {
    home: Arc<Home>,
    listener: Option<Listener>,
}

impl Pump {
    fn new(home: Arc<Home>) -> Self {
        let listener = None;
        Self { home, listener }
    }
}

impl Future for Pump {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { home, listener } = self.get_mut();
        let latest = home.0.lock().pump;
        if listener.take().is_some_and(|own| latest != Some(own.1)) {
            return Poll::Ready(());
        }
        let key = listener.insert(home.listen(context.waker())).1;
        home.notify_if(|state| state.pump.replace(key).is_some());
        home.run_queued();
        match home.has_duties() {
            true => Poll::Pending,
            false => Poll::Ready(()),
        }
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.listener = None;
        let mut state = self.home.0.lock();
        if state.duties > 0
            && state.listeners.is_empty()
            && !mem::replace(&mut state.has_warned, true)
        {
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
