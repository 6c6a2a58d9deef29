//! Waits for the writes that are still on the blocking pool of one of shajara's tokio runtimes.
//!
//! `write_all` on tokio's `File` or `Stdout` returns once the write is queued on that pool. tokio
//! can wait only for all of the pool's tasks, and a read of standard input may never end. So this
//! module samples each thread's state, and waits for the threads that are writing or running, but
//! not for threads that are blocked in another system call.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};

use super::run_state::{Inside, RunState};
use crate::base::sync::Mutex;
use crate::error::catch;
use crate::sys::syscalls::ThreadState;
use crate::sys::{Instant, syscalls};

/// How long to wait for a thread that is not seen to be writing. It may only be computing.
const BUSY_LIMIT: Duration = Duration::from_secs(1);
/// How long every thread must stay blocked before the wait ends. A thread may only be waiting
/// briefly for a lock.
const QUIET: Duration = Duration::from_millis(20);
const SAMPLE: Duration = Duration::from_micros(200);

/// The threads of a runtime's blocking pool.
///
/// tokio runs its workers on that pool too, and any thread may run a worker at one time and a
/// blocking task at another. So the threads are counted, but never told apart.
#[derive(Default)]
pub(super) struct RuntimeThreads {
    /// The number of threads that the workers occupy.
    workers: AtomicUsize,
    /// The number of threads, including any that are about to be spawned.
    count: AtomicUsize,
    started: Mutex<HashMap<ThreadId, Option<PathBuf>>>,
}

impl RuntimeThreads {
    /// Keeps track of the threads of the runtime that `builder` makes.
    pub(super) fn of(builder: &mut Builder, run: Option<Arc<RunState>>) -> Arc<Self> {
        let threads = Arc::new(Self::default());
        let [named, started, stopped] = [(); 3].map(|()| threads.clone());
        builder.thread_name_fn(move || {
            named.count.fetch_add(1, SeqCst);
            "tokio-rt-worker".to_owned()
        });
        builder.on_thread_start(move || {
            // A cleanup may be waiting for this thread, so an `exit` here must not wait for it.
            Inside::enter_for_good(run.clone());
            let path = syscalls::this_thread();
            started.started.lock().insert(thread::current().id(), path);
        });
        builder.on_thread_stop(move || {
            stopped.started.lock().remove(&thread::current().id());
            stopped.count.fetch_sub(1, SeqCst);
        });
        threads
    }

    /// Records that the runtime has just been built, so that it has a thread for each worker and
    /// no other.
    pub(super) fn note_built(&self) {
        self.workers.store(self.count.load(SeqCst), SeqCst);
    }

    pub(super) fn has_blocking_threads(&self) -> bool {
        self.count.load(SeqCst) > self.workers.load(SeqCst)
    }

    /// Waits until threads have taken all queued tasks, which a shutdown could otherwise discard.
    pub(super) fn drain_queue(&self, runtime: &Handle) {
        if !self.has_blocking_threads() {
            return;
        }
        // The queue is first in, first out. tokio panics if it cannot spawn a thread.
        match catch(|| runtime.spawn_blocking(|| ())) {
            Ok(last) => self.wait(|| last.is_finished()),
            Err(panic) => panic.discard(),
        }
    }

    /// Waits until every thread has ended, or is blocked in a call that is not a write.
    pub(super) fn finish_writes(&self) {
        self.wait(|| self.count.load(SeqCst) == 0);
    }

    fn wait(&self, is_done: impl Fn() -> bool) {
        let start = Instant::now();
        let (mut wrote, mut worked) = (start, start);
        while !is_done() && worked.elapsed() < QUIET && wrote.elapsed() < BUSY_LIMIT {
            thread::sleep((start.elapsed() / 8).clamp(SAMPLE, QUIET / 4));
            if is_done() {
                return;
            }
            let states = self.states();
            if states.contains(&ThreadState::Writing) {
                (wrote, worked) = (Instant::now(), Instant::now());
            } else if states.contains(&ThreadState::Busy) {
                worked = Instant::now();
            }
        }
    }

    fn states(&self) -> Vec<ThreadState> {
        let paths = Vec::from_iter(self.started.lock().values().cloned());
        let starting = self.count.load(SeqCst) > paths.len();
        let mut states = Vec::from_iter(paths.iter().map(|path| match path {
            Some(path) => syscalls::state_of(path),
            None => ThreadState::Busy,
        }));
        states.extend(starting.then_some(ThreadState::Busy));
        states
    }
}
