//! Threads that start when there is work for them, up to a limit, and end when there is none.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;

use crate::failure::call_out;
use crate::sync::{Condvar, Mutex, MutexGuard, thread};

/// How long a thread waits for work before it ends.
const LINGER: Duration = Duration::from_secs(10);

/// For how much work an empty queue keeps room.
const QUEUE_KEPT: usize = 1024;

/// Runs `blocking!` work.
pub(super) static BLOCKING: Pool = Pool::new("shajara-blocking", || 512);
/// Polls the trees of `parallel!`. A tree that waits holds no thread, so nesting cannot deadlock.
pub(super) static CORES: Pool = Pool::new("shajara-parallel", || {
    thread::available_parallelism().map_or(1, NonZero::get)
});

thread_local! {
    static OWN_POOL: Cell<Option<&'static Pool>> = const { Cell::new(None) };
}

type Work = Box<dyn FnOnce() + Send>;

pub(super) struct Pool {
    name: &'static str,
    limit: LazyLock<usize>,
    crew: Mutex<Crew>,
    posted: Condvar,
}

struct Crew {
    queue: VecDeque<Work>,
    /// Those that count against the limit, and those of them that have no work.
    threads: usize,
    idle: usize,
}

impl Pool {
    const fn new(name: &'static str, limit: fn() -> usize) -> Self {
        let crew = Mutex::new(Crew {
            queue: VecDeque::new(),
            threads: 0,
            idle: 0,
        });
        Self {
            name,
            limit: LazyLock::new(limit),
            crew,
            posted: Condvar::new(),
        }
    }

    /// Fails if the pool has no thread, and the system will not give it one. The work has then been
    /// dropped, so no later thread can run it after what it borrows has gone.
    pub(super) fn run(&'static self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut work: Option<Work> = Some(Box::new(work));
        self.staff(self.crew.lock(), &mut work)
    }

    /// Polls `future` on this pool whenever it is woken. If no thread can be had for a poll, the
    /// future is dropped after a call of `refused`.
    pub(super) fn spawn<T: Send + 'static>(
        &'static self,
        future: impl Future<Output = T> + Send + 'static,
        refused: impl Fn(io::Error) + Send + Sync + 'static,
    ) -> async_task::Task<T> {
        let schedule = move |turn: async_task::Runnable| {
            let mut work: Option<Work> = Some(Box::new(move || {
                turn.run();
            }));
            self.staff(self.crew.lock(), &mut work)
                .unwrap_or_else(&refused);
        };
        let (first_turn, task) = async_task::spawn(future, schedule);
        first_turn.schedule();
        task
    }

    /// Finds a thread for the queue, to which `work` is moved unless there is none.
    fn staff(
        &'static self,
        mut crew: MutexGuard<'_, Crew>,
        work: &mut Option<Work>,
    ) -> io::Result<()> {
        let enough = crew.queue.len() + usize::from(work.is_some()) <= crew.idle;
        if !enough && crew.threads < *self.limit {
            match spawn_thread(self.name, || self.serve()) {
                Ok(()) => (crew.threads, crew.idle) = (crew.threads + 1, crew.idle + 1),
                Err(refusal) if crew.threads == 0 => return Err(refusal),
                Err(_) => {}
            }
        }
        crew.queue.extend(work.take());
        drop(crew);
        if enough {
            self.posted.notify_one();
        }
        Ok(())
    }

    fn serve(&'static self) {
        OWN_POOL.set(Some(self));
        let (mut crew, mut lingered) = (self.crew.lock(), false);
        while crew.threads <= *self.limit {
            if let Some(work) = crew.queue.pop_front() {
                crew.idle -= 1;
                drop(crew);
                call_out(work);
                (crew, lingered) = (self.crew.lock(), false);
                crew.idle += 1;
            } else if lingered {
                break;
            } else {
                crew.queue.shrink_to(QUEUE_KEPT);
                (crew, lingered) = self.posted.wait(crew, LINGER);
            }
        }
        (crew.threads, crew.idle) = (crew.threads - 1, crew.idle - 1);
        if !crew.queue.is_empty() {
            // This thread was over the limit, so others are left.
            let _ = self.staff(crew, &mut None);
        }
    }
}

/// While this lives, the current thread does not count against its pool's limit, because it waits
/// for work that may need a thread of that pool.
pub(super) struct Aside(&'static Pool);

impl Aside {
    pub(super) fn step() -> Option<Self> {
        let aside = Self(OWN_POOL.get()?);
        let mut crew = aside.0.crew.lock();
        crew.threads -= 1;
        // With no other thread to be had, the queue waits until this one is back.
        let _ = aside.0.staff(crew, &mut None);
        Some(aside)
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        self.0.crew.lock().threads += 1;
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
