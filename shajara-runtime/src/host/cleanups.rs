//! Counts the background cleanups that one `run` has to wait for.
//!
//! A launch counts for the run in which it was last polled, and for the run in which it was dropped.
//! So runs on different threads never wait for each other's launches.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};

use super::stranded;
use crate::base::sync::{Arc, AtomicBool, AtomicU64, Mutex, Ordering::SeqCst};

thread_local! {
    static CURRENT: RefCell<Option<Arc<Cleanups>>> = const { RefCell::new(None) };
    /// Whether the thread is working for a tree. This has no destructor, so it can still be read
    /// while the program exits.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(super) struct Cleanups {
    /// The tokio runtime that the run drives.
    #[cfg(feature = "tokio")]
    pub(super) runtime: std::sync::OnceLock<tokio::runtime::Id>,
    /// Whether the run has had any background cleanup.
    were_any: AtomicBool,
    unfinished: AtomicU64,
    /// Whether the run has begun to wait. Until then, the end of a cleanup takes no lock.
    is_waiting: AtomicBool,
    waiter: Mutex<Option<Waker>>,
}

impl Cleanups {
    /// Returns the cleanup count of the run that this thread is working for.
    #[inline]
    pub(super) fn current() -> Option<Arc<Self>> {
        let current = || CURRENT.try_with(|current| current.borrow().clone()).ok();
        INSIDE.get().then(current)??
    }

    /// Counts a cleanup as unfinished until the guard is dropped.
    pub(super) fn add(self: Arc<Self>) -> Unfinished {
        self.unfinished.fetch_add(1, SeqCst);
        self.were_any.store(true, SeqCst);
        Unfinished(self)
    }

    #[cfg(feature = "tokio")]
    pub(super) fn were_any(&self) -> bool {
        self.were_any.load(SeqCst)
    }

    pub(super) fn are_finished(&self) -> bool {
        self.unfinished.load(SeqCst) == 0
    }

    pub(super) async fn finished(&self) {
        let finished = poll_fn(|context| {
            *self.waiter.lock() = Some(context.waker().clone());
            self.is_waiting.store(true, SeqCst);
            match self.are_finished() {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        });
        stranded::run_during(finished).await;
    }
}

pub(super) struct Unfinished(Arc<Cleanups>);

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
pub(super) struct Inside(bool, Option<Arc<Cleanups>>);

impl Inside {
    pub(super) fn enter(run: Option<Arc<Cleanups>>) -> Self {
        let outer = CURRENT.try_with(|current| current.replace(run));
        Self(INSIDE.replace(true), outer.ok().flatten())
    }

    /// Marks a thread until it ends. A guard in a thread-local would not do, since `exit` drops those
    /// before it runs its hooks.
    #[cfg(feature = "tokio")]
    pub(super) fn enter_for_good(run: Option<Arc<Cleanups>>) {
        CURRENT.set(run);
        INSIDE.set(true);
    }

    /// Whether the thread is working for a tree already, and for exactly this run.
    pub(super) fn is_of(run: Option<&Arc<Cleanups>>) -> bool {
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
