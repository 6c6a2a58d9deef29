//! The threads that compute: one for each core, sharing a work-stealing executor.
//!
//! The executor is async-executor, whose queues take no lock, and which puts a task that yields
//! behind all others. rayon-core would run such a task again ahead of work from outside the pool, and
//! tokio keeps a woken task for the thread that woke it, however long that goes on computing.

use std::future::poll_fn;
use std::io;
use std::task::{Poll, Waker};

use async_executor::StaticExecutor;

use super::pool::spawn_thread;
use crate::base::sharded::core_count;
use crate::base::sync::{Arc, Mutex, block_on};

/// Executors whose threads have ended. Only one that lives for ever spawns without a lock.
static SPARE: Mutex<Vec<&'static StaticExecutor>> = Mutex::new(Vec::new());

/// The threads end when this is dropped, so each task should hold it.
pub(crate) struct Cores(Arc<CoreThreads>);

struct CoreThreads {
    executor: &'static StaticExecutor,
    /// What wakes each thread, or `None` once they are to end.
    wakers: Mutex<Option<Vec<Waker>>>,
}

impl Cores {
    /// Starts the threads. Fails only if the system gives none.
    pub(crate) fn start(stack_size: usize) -> io::Result<Arc<Self>> {
        let spare = SPARE.lock().pop();
        let threads = Arc::new(CoreThreads {
            executor: spare.unwrap_or_else(|| Box::leak(Box::default())),
            wakers: Mutex::new(Some(Vec::new())),
        });
        let spawn = || {
            let threads = threads.clone();
            spawn_thread("shajara-parallel", Some(stack_size), move || threads.work())
        };
        spawn()?;
        let _refusal = (1..core_count()).try_for_each(|_| spawn());
        Ok(Arc::new(Self(threads)))
    }

    /// Polls `task` to its end on the threads.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.executor.spawn(task).detach();
    }
}

impl CoreThreads {
    fn work(&self) {
        let ended = poll_fn(|context| {
            let Some(wakers) = &mut *self.wakers.lock() else {
                return Poll::Ready(());
            };
            if !wakers.iter().any(|waker| waker.will_wake(context.waker())) {
                wakers.push(context.waker().clone());
            }
            Poll::Pending
        });
        block_on(self.executor.run(ended));
    }
}

impl Drop for Cores {
    fn drop(&mut self) {
        let wakers = self.0.wakers.lock().take();
        for waker in wakers.unwrap_or_default() {
            waker.wake();
        }
    }
}

impl Drop for CoreThreads {
    fn drop(&mut self) {
        SPARE.lock().push(self.executor);
    }
}
