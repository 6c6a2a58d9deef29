//! Threads that start when there is work for them, up to a limit, and end when there is none.

use std::cell::Cell;
use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;

use crate::failure::call_out;
use crate::sync::{Condvar, Mutex, MutexGuard, thread};

/// How long a thread waits for work before it ends.
const LINGER: Duration = Duration::from_secs(10);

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

    /// # Panics
    ///
    /// If the pool has no thread, and the system will not give it one. The work has then been
    /// dropped, so no later thread can run it after what it borrows has gone.
    pub(super) fn run(&'static self, work: impl FnOnce() + Send + 'static) {
        self.staff(self.crew.lock(), Some(Box::new(work)));
    }

    /// Polls `future` on this pool whenever it is woken.
    pub(super) fn spawn<T: Send + 'static>(
        &'static self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> async_task::Task<T> {
        let schedule = move |turn: async_task::Runnable| {
            self.run(move || {
                turn.run();
            });
        };
        let (first_turn, task) = async_task::spawn(future, schedule);
        first_turn.schedule();
        task
    }

    /// Finds a thread for the queue, to which `work` is added.
    fn staff(&'static self, mut crew: MutexGuard<'_, Crew>, work: Option<Work>) {
        let enough = crew.queue.len() + usize::from(work.is_some()) <= crew.idle;
        if !enough && crew.threads < *self.limit {
            match thread::Builder::new()
                .name(self.name.into())
                .spawn(|| self.serve())
            {
                Ok(_) => (crew.threads, crew.idle) = (crew.threads + 1, crew.idle + 1),
                Err(error) => assert!(crew.threads > 0, "shajara cannot start a thread: {error}"),
            }
        }
        crew.queue.extend(work);
        drop(crew);
        if enough {
            self.posted.notify_one();
        }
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
                (crew, lingered) = self.posted.wait(crew, LINGER);
            }
        }
        (crew.threads, crew.idle) = (crew.threads - 1, crew.idle - 1);
        if !crew.queue.is_empty() {
            self.staff(crew, None);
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
        aside.0.staff(crew, None);
        Some(aside)
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        self.0.crew.lock().threads += 1;
    }
}
