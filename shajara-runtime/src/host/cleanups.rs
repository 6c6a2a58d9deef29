//! Counts the background cleanups that one `run` has to wait for.
//!
//! A launch counts for the run in which it was last polled, and for the run in which it was dropped.
//! So runs on different threads never wait for each other's launches.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};

use super::stranded;
use crate::base::sync::{Arc, Mutex};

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
    pub(super) runtime: Option<tokio::runtime::Id>,
    count: Mutex<Count>,
}

#[derive(Default)]
struct Count {
    /// Whether the run has had any background cleanup.
    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    any: bool,
    unfinished: usize,
    waiter: Option<Waker>,
}

impl Cleanups {
    #[cfg(feature = "tokio")]
    pub(super) fn on(runtime: &tokio::runtime::Handle) -> Self {
        Self {
            runtime: Some(runtime.id()),
            count: Mutex::default(),
        }
    }

    /// Returns the cleanup count of the run that this thread is working for.
    #[inline]
    pub(super) fn current() -> Option<Arc<Self>> {
        let current = || CURRENT.try_with(|current| current.borrow().clone()).ok();
        INSIDE.get().then(current)??
    }

    /// Counts a cleanup as unfinished until the guard is dropped.
    pub(super) fn add(self: Arc<Self>) -> Unfinished {
        let mut count = self.count.lock();
        count.unfinished += 1;
        count.any = true;
        drop(count);
        Unfinished(self)
    }

    #[cfg(feature = "tokio")]
    pub(super) fn were_any(&self) -> bool {
        self.count.lock().any
    }

    pub(super) fn are_finished(&self) -> bool {
        self.count.lock().unfinished == 0
    }

    pub(super) async fn finished(&self) {
        let finished = poll_fn(|context| {
            let mut count = self.count.lock();
            if count.unfinished == 0 {
                return Poll::Ready(());
            }
            count.waiter = Some(context.waker().clone());
            Poll::Pending
        });
        stranded::run_during(finished).await;
    }
}

pub(super) struct Unfinished(Arc<Cleanups>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        let mut count = self.0.count.lock();
        count.unfinished -= 1;
        let waiter = (count.unfinished == 0).then(|| count.waiter.take());
        drop(count);
        waiter.flatten().into_iter().for_each(Waker::wake);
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
