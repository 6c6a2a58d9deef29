//! The tokio runtimes that shajara starts, so that crates built on tokio work with no set-up.
//!
//! # What shajara assumes about tokio
//!
//! Each assumption holds in the source of tokio 1.55.0, the lowest version allowed, and of 1.55.1.
//! Paths are under `tokio/src/`. `tests/hosts/assumptions.rs` pins those that the end of a program needs, and
//! `tests/time/` those about the clock.
//!
//! | Assumption | Source | What shajara does |
//! |---|---|---|
//! | A resource wakes the last waker it was polled with, from any thread, and assumes nothing else about that waker. | `runtime/io/scheduled_io.rs`, `sync/task/atomic_waker.rs` | Gives each waiting process its own waker. |
//! | Each poll of a task or `block_on` has a budget of 128 ready operations. After that, every resource is `Pending` until the next poll. | `task/coop/mod.rs` | Yields when `has_budget_remaining()` is false. A tree's processes share one budget. |
//! | An exhausted budget or `yield_now` defers the wake until the scheduler has polled its drivers. On a thread with no scheduler, as in the multi-thread runtime's `block_on`, the wake is immediate. | `runtime/context.rs`, `runtime/scheduler/defer.rs` | Checks the budget in both cases. Yields once before the virtual clock jumps. |
//! | A current-thread `block_on` delivers deferred wakes before it returns. Versions before 1.55.0 drop them. | `runtime/scheduler/current_thread/mod.rs` | Relies on this: a tree that lost a wake would never finish. |
//! | A task that wakes itself goes to the back of the queue. By default, the drivers are polled at least every 61 tasks. | `runtime/task/harness.rs`, `runtime/scheduler/` | A busy tree yields with a deferred wake about every 200 µs, so that tokio polls its I/O sooner. |
//! | `Handle::enter` lets any thread create sockets and timers, which the runtime's threads then drive. It does not forbid `block_on`. | `runtime/handle.rs`, `runtime/context/current.rs` | Enters the caller's runtime on pool threads. |
//! | On a thread that is driving a runtime, `block_on` panics before it does anything else. It works in `spawn_blocking` and `block_in_place`. | `runtime/context/runtime.rs` | `run` tries it, and adds a panic message that suggests `launch`. |
//! | Shutdown drops every task. Afterwards, `spawn` drops a new task immediately. That may be done in the destructor of such a task, where `Handle::enter` would panic. | `runtime/task/list.rs` | A background task that is dropped moves to `shajara-cleanup`. |
//! | After shutdown, sockets return an error and timers panic. Both wake their waiters first. | `runtime/io/driver.rs`, `runtime/time/mod.rs` | Creates a cleanup's new sockets and timers on a runtime that never shuts down. An older one causes an ordinary failure. |
//! | Dropping a runtime finishes the writes to files and standard output that it has queued. | `fs/file.rs`, `io/blocking.rs`, `runtime/blocking/pool.rs` | `run` ends its runtime that way. |
//! | `thread_name_fn` is called once for each thread, before the call that needs the thread returns. | `runtime/blocking/pool.rs` | Counts the pool's threads. |
//! | A paused clock gives the same instant twice, and only a current-thread runtime has one. | `time/clock.rs` | Follows that clock, and leaves cleanup on its runtime. |
//! | A paused runtime jumps to its next timer when it parks, unless a `spawn_blocking` is running. It does not park if `on_thread_park` wakes the future of `block_on`. | `runtime/time/mod.rs`, `runtime/scheduler/current_thread/mod.rs` | Holds or bounds each jump from that hook. |
//! | Timers count whole milliseconds from the moment when the runtime was built. `advance` moves the clock in its first poll. | `runtime/time/source.rs`, `time/clock.rs` | Covers the last part of a millisecond with `advance`. |
//! | The panic for a missing driver says "IO is disabled", "no signal driver" or "timers are disabled". | `runtime/driver.rs` | Fails a run on the virtual clock, and names the fix. |

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, mpsc};
use std::task::Waker;
use std::time::Duration;
use std::{io, thread};

use tokio::runtime::{Builder, EnterGuard, Handle, Id, Runtime, RuntimeFlavor};

use super::pools::stack_size;
use super::run_state::{Inside, RunState};
use super::tokio_time::RunTimekeeper;
pub(super) use super::tokio_time::{is_clock_paused, paused};
use crate::error::catch;
use crate::host::supervisor::Timekeeper;
#[cfg(any(unix, windows))]
use crate::sys::os::stdin::Readers;

/// How long a thread of the blocking pool outlasts its work, where shajara has to know that the pool is idle.
const BRIEFLY: Duration = Duration::from_millis(1);

/// shajara's own runtime, which never shuts down.
static OWN: OnceLock<(RuntimeHandle, Arc<Threads>)> = OnceLock::new();

thread_local! {
    static IS_IN_OWN_POOL: Cell<bool> = const { Cell::new(false) };
}

/// Any tokio runtime.
#[derive(Clone)]
pub(super) struct RuntimeHandle(Handle);

impl PartialEq for RuntimeHandle {
    fn eq(&self, other: &Self) -> bool {
        self.0.id() == other.0.id()
    }
}

impl RuntimeHandle {
    pub(super) fn current() -> Option<Self> {
        Handle::try_current().ok().map(Self)
    }

    /// Returns the runtime of the thread `shajara-cleanup`, which starts at the first call. If the system
    /// refuses the thread, the next call tries again.
    pub(super) fn own() -> Option<Self> {
        static STARTING: Mutex<()> = Mutex::new(());
        if OWN.get().is_none() {
            let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
            if OWN.get().is_none() {
                let _ = OWN.set(start_own()?);
            }
        }
        Some(OWN.get()?.0.clone())
    }

    pub(super) fn id(&self) -> Id {
        self.0.id()
    }

    /// How many workers it has, if it is a multi-thread runtime.
    pub(super) fn workers(&self) -> Option<usize> {
        let is_multi_thread = self.0.runtime_flavor() == RuntimeFlavor::MultiThread;
        is_multi_thread.then(|| self.0.metrics().num_workers())
    }

    /// A runtime that has shut down drops the task, here or later.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(task);
    }

    /// Does nothing on a thread that is ending, where tokio would panic.
    pub(super) fn enter(&self) -> Option<EnterGuard<'_>> {
        let is_ending = Handle::try_current().is_err_and(|it| it.is_thread_local_destroyed());
        (!is_ending).then(|| self.0.enter())
    }
}

/// Builds the runtime on its own thread, since the caller may be a destructor that tokio is running.
fn start_own() -> Option<(RuntimeHandle, Arc<Threads>)> {
    let (built, is_built) = mpsc::channel();
    let thread = thread::Builder::new()
        .name("shajara-cleanup".into())
        .stack_size(stack_size());
    let serve = move || {
        let _inside = Inside::enter(None);
        let mut builder = Builder::new_current_thread();
        let threads = Threads::of(builder.thread_keep_alive(BRIEFLY).enable_all(), None);
        if let Ok(runtime) = builder.build() {
            let _ = built.send((RuntimeHandle(runtime.handle().clone()), threads));
            runtime.block_on(std::future::pending::<()>());
        }
    };
    thread.spawn(serve).ok()?;
    is_built.recv().ok()
}

/// Spawns a task on shajara's own runtime, or gives it back if that cannot start.
pub(super) fn spawn_on_own<F: Future<Output = ()> + Send + 'static>(task: F) -> Result<(), F> {
    let Some(own) = RuntimeHandle::own() else {
        return Err(task);
    };
    own.spawn(task);
    Ok(())
}

/// Waits until the blocking pool of shajara's own runtime is idle, as a shutdown would.
pub(super) fn finish_own_blocking_work(ends_input: bool) {
    let Some((_, threads)) = OWN.get() else {
        return;
    };
    let _input = (ends_input && threads.has_blocking_threads()).then(|| threads.end_input());
    let (count, callers) = (threads.count(), usize::from(IS_IN_OWN_POOL.get()));
    drop(threads.stopped.wait_while(count, |count| *count > callers));
}

/// Spawns a task on the current `LocalSet`. Returns false if the thread has no runtime, and panics if it has
/// one but no `LocalSet`: tokio has no other way to say so.
#[track_caller]
pub(super) fn spawn_local(task: impl Future<Output = ()> + 'static) -> bool {
    let has_runtime = Handle::try_current().is_ok();
    if has_runtime {
        tokio::task::spawn_local(task);
    }
    has_runtime
}

/// The runtime of a run. On the real clock, it has every driver that the program's tokio has been built with.
pub(super) struct RunRuntime {
    runtime: Option<Runtime>,
    threads: Arc<Threads>,
    timekeeper: Option<Arc<RunTimekeeper>>,
}

impl RunRuntime {
    /// Makes a runtime with that many workers, or with tokio's default. With 1, it is a current-thread
    /// runtime. Panics if this thread may not block.
    #[track_caller]
    pub(super) fn new(
        workers: Option<usize>,
        run: &Arc<RunState>,
        io_wait: Option<Duration>,
    ) -> io::Result<Self> {
        let mut builder = match workers {
            Some(1) => Builder::new_current_thread(),
            _ => Builder::new_multi_thread(),
        };
        if let Some(workers) = workers {
            builder.worker_threads(workers);
        }
        let threads = Threads::of(&mut builder, Some(run.clone()));
        let timekeeper = (run.idle.clone().filter(|_| run.clock.is_virtual())).map(|tracker| {
            let (clock, threads) = (run.clock.clone(), threads.clone());
            RunTimekeeper::install(&mut builder, clock, tracker, threads, io_wait)
        });
        if timekeeper.is_none() {
            builder.enable_all();
        }
        // tokio panics if the system refuses it a worker.
        let runtime = catch(|| builder.build())
            .map_err(|panic| io::Error::other(panic.into_raw().message()))??;
        threads.workers.store(*threads.count(), SeqCst);
        let handle = RuntimeHandle(runtime.handle().clone());
        let runtime = Some(runtime);
        let this = Self {
            runtime,
            threads,
            timekeeper,
        };
        let start = async { this.timekeeper.as_deref().map(RunTimekeeper::start) };
        // tokio has no way to ask whether this thread may block, so try it.
        if let Err(refusal) = catch(|| this.block_on(start)) {
            refusal.discard();
            panic!(
                "`shajara::run` was called in an async tokio task, where it would block the \
                 runtime's thread; use `shajara::launch(routine).await`"
            );
        }
        run.set_runtime(handle);
        Ok(this)
    }

    pub(super) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let runtime = self.runtime.as_ref().expect("it has not shut down");
        runtime.block_on(future)
    }

    pub(super) fn timekeeper(&self) -> Option<&dyn Timekeeper> {
        Some(self.timekeeper.as_deref()?)
    }

    /// Drops tokio's tasks, and waits for its blocking pool. With `ends_input`, the pool's reads of
    /// standard input find the end of the file.
    pub(super) fn shut_down(mut self, ends_input: bool) {
        if self.timekeeper.take().is_some_and(|it| !it.stop()) {
            return;
        }
        let ends_input = ends_input && self.threads.has_blocking_threads();
        let _input = ends_input.then(|| self.threads.end_input());
        drop(self.runtime.take());
    }
}

/// Does not wait. The runtime is left only if its pool has stalled, or after a panic, perhaps in async code.
impl Drop for RunRuntime {
    fn drop(&mut self) {
        self.timekeeper.as_deref().map(RunTimekeeper::stop);
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The threads of a runtime's blocking pool.
///
/// tokio runs its workers on that pool too, and any thread may run a worker at one time and a
/// blocking task at another. So the threads are counted, but never told apart.
#[derive(Default)]
pub(super) struct Threads {
    /// The number of threads that the workers occupy.
    workers: AtomicUsize,
    /// The number of threads, including any that are about to be spawned.
    count: Mutex<usize>,
    stopped: Condvar,
    /// Is woken whenever a thread stops.
    waker: crate::base::sync::Mutex<Option<Waker>>,
    #[cfg(any(unix, windows))]
    readers: Arc<Readers>,
}

impl Threads {
    /// Finishes `builder`, and keeps track of the threads of its runtime, which work for `run`.
    fn of(builder: &mut Builder, run: Option<Arc<RunState>>) -> Arc<Self> {
        let threads = Arc::new(Self::default());
        let [named, _started, stopped] = [(); 3].map(|()| threads.clone());
        // The run holds a handle of the runtime, and so of these hooks.
        let run = run.as_ref().map(Arc::downgrade);
        builder.thread_name_fn(move || {
            *named.count() += 1;
            "tokio-rt-worker".to_owned()
        });
        builder.on_thread_start(move || {
            // A cleanup may be waiting for this thread, so an `exit` here must not wait for it.
            Inside::enter_for_good(run.as_ref().and_then(|run| run.upgrade()));
            IS_IN_OWN_POOL.set(run.is_none());
            #[cfg(any(unix, windows))]
            _started.readers.add_this_thread();
        });
        builder.on_thread_stop(move || {
            *stopped.count() -= 1;
            stopped.stopped.notify_all();
            if let Some(waker) = &*stopped.waker.lock() {
                waker.wake_by_ref();
            }
        });
        builder.thread_stack_size(stack_size());
        threads
    }

    fn count(&self) -> std::sync::MutexGuard<'_, usize> {
        self.count.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn running(&self) -> usize {
        *self.count()
    }

    pub(super) fn set_waker(&self, waker: Option<Waker>) {
        *self.waker.lock() = waker;
    }

    /// Waits for threads that are about to stop. It gives up if another thread has started a task meanwhile.
    pub(super) fn wait_until_none(&self) {
        let limit = Duration::from_secs(1);
        drop(
            self.stopped
                .wait_timeout_while(self.count(), limit, |count| *count > 0),
        );
    }

    fn has_blocking_threads(&self) -> bool {
        *self.count() > self.workers.load(SeqCst)
    }

    /// Ends the pool's reads of standard input, now and until the guard is dropped.
    fn end_input(&self) -> impl Sized + use<> {
        #[cfg(any(unix, windows))]
        self.readers.end_input()
    }
}
