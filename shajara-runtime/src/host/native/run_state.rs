//! What the threads of one `run` share: chiefly the count of the background cleanups that it has to wait for.
//!
//! A launch counts for the run in which it was last polled, and for the run in which it was dropped.
//! So runs on different threads never wait for each other's launches.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};

use super::stranded;
use super::test_state::TestState;
use crate::base::sync::{Arc, AtomicBool, AtomicU64, Mutex, Ordering::SeqCst};
use crate::kernel::Clock;

thread_local! {
    static CURRENT: RefCell<Option<Arc<RunState>>> = const { RefCell::new(None) };
    /// Whether the thread is working for a tree. This has no destructor, so it can still be read
    /// while the program exits.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(super) struct RunState {
    /// The tokio runtime that the run drives.
    #[cfg(feature = "tokio")]
    pub(super) runtime: std::sync::OnceLock<tokio::runtime::Id>,
    pub(super) clock: Clock,
    /// The test that the run is, or is a part of.
    pub(super) test: Option<Arc<TestState>>,
    /// Whether the run has had any background cleanup.
    had_cleanups: AtomicBool,
    unfinished: AtomicU64,
    /// Whether the run has begun to wait. Until then, the end of a cleanup takes no lock.
    is_waiting: AtomicBool,
    waiter: Mutex<Option<Waker>>,
}

impl RunState {
    pub(super) fn of(clock: Clock, test: Option<Arc<TestState>>) -> Self {
        Self {
            clock,
            test,
            ..Self::default()
        }
    }

    /// Returns the state of the run that this thread is working for.
    #[inline]
    pub(super) fn current() -> Option<Arc<Self>> {
        let current = || CURRENT.try_with(|current| current.borrow().clone()).ok();
        INSIDE.get().then(current)??
    }

    /// Counts a cleanup as unfinished until the guard is dropped.
    pub(super) fn add_cleanup(self: Arc<Self>) -> Unfinished {
        self.unfinished.fetch_add(1, SeqCst);
        self.had_cleanups.store(true, SeqCst);
        Unfinished(self)
    }

    #[cfg(feature = "tokio")]
    pub(super) fn had_cleanups(&self) -> bool {
        self.had_cleanups.load(SeqCst)
    }

    pub(super) fn has_no_cleanups(&self) -> bool {
        self.unfinished.load(SeqCst) == 0
    }

    pub(super) async fn cleanups_finished(&self) {
        let finished = poll_fn(|context| {
            *self.waiter.lock() = Some(context.waker().clone());
            self.is_waiting.store(true, SeqCst);
            match self.has_no_cleanups() {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        });
        stranded::run_during(finished).await;
    }
}

pub(super) struct Unfinished(Arc<RunState>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if self.0.unfinished.fetch_sub(1, SeqCst) == 1 && self.0.is_waiting.load(SeqCst) {
            let waiter = self.0.waiter.lock().take();
            waiter.into_iter().for_each(Waker::wake);
        }
    }
}

/// A guard that marks the thread as working for a tree. Launches that the thread drops meanwhile
/// count for the given run. The fields are the previous values of `INSIDE` and `CURRENT`.
pub(super) struct Inside(bool, Option<Arc<RunState>>);

impl Inside {
    pub(super) fn enter(run: Option<Arc<RunState>>) -> Self {
        let outer = CURRENT.try_with(|current| current.replace(run));
        Self(INSIDE.replace(true), outer.ok().flatten())
    }

    /// Marks a thread until it ends. A guard in a thread-local would not do, since `exit` drops those
    /// before it runs its hooks.
    #[cfg(feature = "tokio")]
    pub(super) fn enter_for_good(run: Option<Arc<RunState>>) {
        CURRENT.set(run);
        INSIDE.set(true);
    }

    /// Whether the thread is working for a tree already, and for exactly this run.
    pub(super) fn is_of(run: Option<&Arc<RunState>>) -> bool {
        let is_same = |current: &RefCell<Option<_>>| {
            current.borrow().as_ref().map(Arc::as_ptr) == run.map(Arc::as_ptr)
        };
        INSIDE.get() && CURRENT.try_with(is_same).unwrap_or(false)
    }

    pub(super) fn is_entered() -> bool {
        INSIDE.get()
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        INSIDE.set(self.0);
        let _ = CURRENT.try_with(|current| current.replace(self.1.take()));
    }
}
