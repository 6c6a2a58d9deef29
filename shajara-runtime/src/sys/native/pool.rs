//! The pool of threads for `blocking!`.
//!
//! It starts threads on demand up to its limit, and a thread ends after idling for `KEEP_ALIVE`. Work
//! runs, and is dropped, with the pool's lock released.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use crate::base::sync::{Arc, Condvar, Mutex, MutexGuard, thread};
use crate::error::call_out;

/// How long a thread waits for work before it ends.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// The capacity that an empty queue keeps.
const QUEUE_KEPT: usize = 1024;

/// The most threads that a pool has.
const LIMIT: usize = 512;

thread_local! {
    /// The pool whose limit this thread counts against. A [`BlockingGuard`] takes it, so guards nest.
    static OWN_POOL: RefCell<Option<Arc<Pool>>> = const { RefCell::new(None) };
}

type Work = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    stack_size: usize,
    state: Mutex<PoolState>,
    work_queued: Condvar,
}

struct PoolState {
    queue: VecDeque<Work>,
    /// The threads that count against the limit. `idle` is how many of them have no work.
    threads: usize,
    idle: usize,
    /// Whether a thread ends as soon as it is idle.
    is_closed: bool,
}

impl Pool {
    pub(crate) fn new(stack_size: usize) -> Arc<Self> {
        let state = Mutex::new(PoolState {
            queue: VecDeque::new(),
            threads: 0,
            idle: 0,
            is_closed: false,
        });
        Arc::new(Self {
            stack_size,
            state,
            work_queued: Condvar::new(),
        })
    }

    /// Lets the threads end as soon as they are idle.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        for _ in 0..state.idle {
            self.work_queued.notify_one();
        }
    }

    /// Queues `work`. Fails if the pool has no thread and cannot start one. `work` has then been
    /// dropped, so no later thread can run it after the data that it borrows has gone.
    pub(crate) fn run(self: &Arc<Self>, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut work: Option<Work> = Some(Box::new(work));
        self.dispatch(self.state.lock(), &mut work)
    }

    /// Moves `work`, if any, to the queue, and wakes or starts a thread for the queue. Fails, and
    /// leaves `work` with the caller, if the pool has no thread and cannot start one.
    fn dispatch(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, PoolState>,
        work: &mut Option<Work>,
    ) -> io::Result<()> {
        let enough = state.queue.len() + usize::from(work.is_some()) <= state.idle;
        if !enough && state.threads < LIMIT {
            let pool = self.clone();
            match spawn_thread("shajara-blocking", Some(self.stack_size), move || {
                pool.serve()
            }) {
                Ok(()) => (state.threads, state.idle) = (state.threads + 1, state.idle + 1),
                Err(error) if state.threads == 0 => return Err(error),
                Err(_) => {}
            }
        }
        state.queue.extend(work.take());
        drop(state);
        if enough {
            self.work_queued.notify_one();
        }
        Ok(())
    }

    fn serve(self: &Arc<Self>) {
        OWN_POOL.with(|own| own.replace(Some(self.clone())));
        let (mut state, mut timed_out) = (self.state.lock(), false);
        while state.threads <= LIMIT {
            if let Some(work) = state.queue.pop_front() {
                state.idle -= 1;
                drop(state);
                call_out(work);
                (state, timed_out) = (self.state.lock(), false);
                state.idle += 1;
            } else if timed_out || state.is_closed {
                break;
            } else {
                state.queue.shrink_to(QUEUE_KEPT);
                (state, timed_out) = self.work_queued.wait(state, KEEP_ALIVE);
            }
        }
        (state.threads, state.idle) = (state.threads - 1, state.idle - 1);
        if !state.queue.is_empty() {
            // This thread was over the limit, so others are left.
            let _ = self.dispatch(state, &mut None);
        }
    }
}

/// Stops the current thread from counting against its pool's limit until the guard is dropped. A
/// pool thread holds one while it blocks on work that may need another thread of the same pool.
pub(crate) struct BlockingGuard(Arc<Pool>);

impl BlockingGuard {
    pub(crate) fn enter() -> Option<Self> {
        let guard = Self(OWN_POOL.try_with(|own| own.take()).ok()??);
        let mut state = guard.0.state.lock();
        state.threads -= 1;
        if state.queue.is_empty() {
            drop(state);
        } else {
            // If no other thread can be started, the queue waits until this thread unblocks.
            let _ = guard.0.dispatch(state, &mut None);
        }
        Some(guard)
    }
}

impl Drop for BlockingGuard {
    fn drop(&mut self) {
        self.0.state.lock().threads += 1;
        OWN_POOL.with(|own| own.replace(Some(self.0.clone())));
    }
}

/// Starts a detached thread. The error, if any, includes the thread's name.
pub(super) fn spawn_thread(
    name: &str,
    stack_size: Option<usize>,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    let builder = thread::Builder::new().name(name.into());
    let spawned = stack_size
        .into_iter()
        .fold(builder, thread::Builder::stack_size)
        .spawn(work);
    spawned.map(drop).map_err(|error| {
        let message = format!("cannot start the thread `{name}`: {error}");
        io::Error::new(error.kind(), message)
    })
}
