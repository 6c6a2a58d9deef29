//! The threads that compute: one for each core, sharing a work-stealing executor.
//!
//! The executor is async-executor, whose queues take no lock, and which puts a task that yields
//! behind all others. rayon-core would run such a task again ahead of work from outside the pool, and
//! tokio keeps a woken task for the thread that woke it, however long that goes on computing.

use std::future::pending;
use std::io;

use async_executor::StaticExecutor;

use super::pool::spawn_thread;
use crate::base::sharded::core_count;
use crate::base::sync::{AtomicBool, Mutex, Ordering::*, block_on};

pub(crate) struct Cores {
    executor: StaticExecutor,
    has_threads: AtomicBool,
    starting: Mutex<()>,
}

impl Cores {
    pub(crate) const fn new() -> Self {
        Self {
            executor: StaticExecutor::new(),
            has_threads: AtomicBool::new(false),
            starting: Mutex::new(()),
        }
    }

    /// Starts the threads, unless they have been started. Fails only if the system gives none.
    pub(crate) fn start(&'static self, stack_size: fn() -> usize) -> io::Result<()> {
        if self.has_threads.load(Acquire) {
            return Ok(());
        }
        let _starting = self.starting.lock();
        if !self.has_threads.load(Acquire) {
            let work = || block_on(self.executor.run(pending::<()>()));
            let spawn = || spawn_thread("shajara-parallel", Some(stack_size()), work);
            spawn()?;
            let _refusal = (1..core_count()).try_for_each(|_| spawn());
            self.has_threads.store(true, Release);
        }
        Ok(())
    }

    /// Polls `task` to its end on the threads, which must have been started.
    pub(crate) fn spawn(&'static self, task: impl Future<Output = ()> + Send + 'static) {
        self.executor.spawn(task).detach();
    }
}
