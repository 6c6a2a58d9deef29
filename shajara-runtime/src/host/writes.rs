//! Waits for the writes that are still on the blocking pool of one of shajara's tokio runtimes.
//!
//! `write_all` on tokio's file or standard output returns once the write is queued on that pool.
//! tokio can wait only for all of the pool's tasks, and a read of standard input may never end. So
//! this waits for the threads that are working, and not for those that sleep in another call.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};

use super::cleanups::Inside;
use crate::base::sync::Mutex;
use crate::error::catch;
use crate::sys::syscalls::ThreadState;
use crate::sys::{Instant, syscalls};

/// How long to wait for a thread that is not seen to be writing. It may only be computing.
const BUSY_LIMIT: Duration = Duration::from_secs(1);
/// For how long every thread must sleep, since one may only be waiting its turn at a lock.
const QUIET: Duration = Duration::from_millis(20);
const SAMPLE: Duration = Duration::from_micros(200);

thread_local! {
    static MARK: std::cell::RefCell<Option<Inside>> = const { std::cell::RefCell::new(None) };
}

/// The threads of a runtime's blocking pool.
#[derive(Default)]
pub(super) struct BlockingThreads {
    /// Counts a thread from before it is spawned.
    count: AtomicUsize,
    started: Mutex<HashMap<ThreadId, Option<PathBuf>>>,
}

impl BlockingThreads {
    /// Keeps track of the threads of the runtime that `builder` makes.
    pub(super) fn of(builder: &mut Builder) -> Arc<Self> {
        let threads = Arc::new(Self::default());
        let [named, started, stopped] = [(); 3].map(|()| threads.clone());
        builder.thread_name_fn(move || {
            named.count.fetch_add(1, SeqCst);
            "tokio-rt-worker".to_owned()
        });
        builder.on_thread_start(move || {
            // A cleanup may be waiting for this thread, so an `exit` here must not wait for it.
            MARK.set(Some(Inside::enter(None)));
            let path = syscalls::this_thread();
            started.started.lock().insert(thread::current().id(), path);
        });
        builder.on_thread_stop(move || {
            MARK.take();
            stopped.started.lock().remove(&thread::current().id());
            stopped.count.fetch_sub(1, SeqCst);
        });
        threads
    }

    /// Waits until threads have taken the tasks that are queued, which a shutdown could discard.
    pub(super) fn drain_queue(&self, runtime: &Handle) {
        if self.count.load(SeqCst) == 0 {
            return;
        }
        // The queue is first in, first out. tokio panics if it is refused a thread.
        match catch(|| runtime.spawn_blocking(|| ())) {
            Ok(last) => self.wait(|| last.is_finished()),
            Err(panic) => panic.discard(),
        }
    }

    /// Waits until every thread has ended, or sleeps in a call that is not a write.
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
        let of = |path: Option<PathBuf>| {
            path.as_deref()
                .map_or(ThreadState::Busy, syscalls::state_of)
        };
        let started = paths.into_iter().map(of);
        started
            .chain(starting.then_some(ThreadState::Busy))
            .collect()
    }
}
