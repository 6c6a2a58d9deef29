//! Threads that start when there is work for them, up to a limit, and end when there is none.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;

use crate::base::sync::{Condvar, Mutex, MutexGuard, thread};
use crate::error::call_out;

/// How long a thread waits for work before it ends.
const LINGER: Duration = Duration::from_secs(10);

/// For how much work an empty queue keeps room.
const QUEUE_KEPT: usize = 1024;

/// Runs `blocking!` work.
pub(crate) static BLOCKING: Pool = Pool::new("shajara-blocking", || 512);
/// Polls the trees of `parallel!`. A tree that waits holds no thread, so nesting cannot deadlock.
pub(crate) static CORES: Pool = Pool::new("shajara-parallel", || {
    thread::available_parallelism().map_or(1, NonZero::get)
});

thread_local! {
    static OWN_POOL: Cell<Option<&'static Pool>> = const { Cell::new(None) };
}

type Work = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    name: &'static str,
    limit: LazyLock<usize>,
    state: Mutex<PoolState>,
    posted: Condvar,
}

struct PoolState {
    queue: VecDeque<Work>,
    /// Those that count against the limit, and those of them that have no work.
    threads: usize,
    idle: usize,
}

impl Pool {
    const fn new(name: &'static str, limit: fn() -> usize) -> Self {
        let state = Mutex::new(PoolState {
            queue: VecDeque::new(),
            threads: 0,
            idle: 0,
        });
        Self {
            name,
            limit: LazyLock::new(limit),
            state,
            posted: Condvar::new(),
        }
    }

    /// Fails if the pool has no thread, and the system will not give it one. The work has then been
    /// dropped, so no later thread can run it after what it borrows has gone.
    pub(crate) fn run(&'static self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut work: Option<Work> = Some(Box::new(work));
        self.dispatch(self.state.lock(), &mut work)
    }

    /// Polls `future` on this pool whenever it is woken. If no thread can be had for a poll, the
    /// future is dropped after a call of `refused`.
    pub(crate) fn spawn<T: Send + 'static>(
        &'static self,
        future: impl Future<Output = T> + Send + 'static,
        refused: impl Fn(io::Error) + Send + Sync + 'static,
    ) -> async_task::Task<T> {
        let schedule = move |runnable: async_task::Runnable| {
            let mut work: Option<Work> = Some(Box::new(move || {
                runnable.run();
            }));
            self.dispatch(self.state.lock(), &mut work)
                .unwrap_or_else(&refused);
        };
        let (first_poll, task) = async_task::spawn(future, schedule);
        first_poll.schedule();
        task
    }

    /// Finds a thread for the queue, to which `work` is moved unless there is none.
    fn dispatch(
        &'static self,
        mut state: MutexGuard<'_, PoolState>,
        work: &mut Option<Work>,
    ) -> io::Result<()> {
        let enough = state.queue.len() + usize::from(work.is_some()) <= state.idle;
        if !enough && state.threads < *self.limit {
            match spawn_thread(self.name, || self.serve()) {
                Ok(()) => (state.threads, state.idle) = (state.threads + 1, state.idle + 1),
                Err(refusal) if state.threads == 0 => return Err(refusal),
                Err(_) => {}
            }
        }
        state.queue.extend(work.take());
        drop(state);
        if enough {
            self.posted.notify_one();
        }
        Ok(())
    }

    fn serve(&'static self) {
        OWN_POOL.set(Some(self));
        let (mut state, mut lingered) = (self.state.lock(), false);
        while state.threads <= *self.limit {
            if let Some(work) = state.queue.pop_front() {
                state.idle -= 1;
                drop(state);
                call_out(work);
                (state, lingered) = (self.state.lock(), false);
                state.idle += 1;
            } else if lingered {
                break;
            } else {
                state.queue.shrink_to(QUEUE_KEPT);
                (state, lingered) = self.posted.wait(state, LINGER);
            }
        }
        (state.threads, state.idle) = (state.threads - 1, state.idle - 1);
        if !state.queue.is_empty() {
            // This thread was over the limit, so others are left.
            let _ = self.dispatch(state, &mut None);
        }
    }
}

/// While this lives, the current thread does not count against its pool's limit, because it waits
/// for work that may need a thread of that pool.
pub(crate) struct BlockingGuard(&'static Pool);

impl BlockingGuard {
    pub(crate) fn enter() -> Option<Self> {
        let guard = Self(OWN_POOL.get()?);
        let mut state = guard.0.state.lock();
        state.threads -= 1;
        // With no other thread to be had, the queue waits until this one is back.
        let _ = guard.0.dispatch(state, &mut None);
        Some(guard)
    }
}

impl Drop for BlockingGuard {
    fn drop(&mut self) {
        self.0.state.lock().threads += 1;
    }
}

/// Starts a thread of the library's, with an error that names it.
pub(crate) fn spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let explain = |error: io::Error| {
        io::Error::new(
            error.kind(),
            format!("cannot start the thread `{name}`: {error}"),
        )
    };
    thread::Builder::new()
        .name(name.into())
        .spawn(work)
        .map(drop)
        .map_err(explain)
}
