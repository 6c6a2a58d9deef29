//! The tokio runtimes that shajara starts, so that crates built on tokio work with no set-up.
//!
//! # What shajara assumes about tokio
//!
//! Each assumption holds in the source of tokio 1.55.0, the lowest version allowed, and of 1.55.1.
//! Paths are under `tokio/src/`.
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
//! | Shutdown drops every task. Afterwards, `spawn` drops a new task immediately. | `runtime/task/list.rs` | A cleanup task that is dropped passes its cleanup to `shajara-cleanup`. |
//! | After shutdown, sockets return an error and timers panic. Both wake their waiters first. | `runtime/io/driver.rs`, `runtime/time/mod.rs` | Creates a cleanup's new sockets and timers on a runtime that never shuts down. An older one causes an ordinary failure. |
//! | `shutdown_background` does not wait for blocking tasks, and may be called in async code. | `runtime/runtime.rs`, `runtime/blocking/shutdown.rs` | `run` ends its runtime this way, and waits for writes itself. |
//! | Workers run as tasks of the blocking pool, on whichever of its threads is free. At shutdown, the last worker to finish dropping tasks shuts the drivers down. | `runtime/scheduler/multi_thread/worker.rs` | Treats all threads alike. Sets a timer before shutdown, whose wake shows that the tasks are gone. |
//! | A write to a file or standard output is ready once the blocking pool has queued it. The queue is FIFO, and `thread_name_fn` is called before each thread is spawned. | `fs/file.rs`, `io/blocking.rs`, `runtime/blocking/pool.rs` | Counts the pool's threads, and queues an empty task to learn when the earlier ones have started. |

use std::pin::pin;
use std::sync::{Arc, OnceLock, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;
use std::{io, thread};

use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};
use tokio::task::coop::unconstrained;

use super::pools::stack_size;
use super::run_state::{Inside, RunState};
use super::writes::RuntimeThreads;
use crate::base::sync::Mutex;
use crate::error::catch;

static LIBRARY: OnceLock<(Handle, Arc<RuntimeThreads>)> = OnceLock::new();

/// A runtime with every driver that the program's tokio has been built with.
///
/// Dropping it waits for its pending writes, and for no other blocking task.
pub(super) struct TokioRuntime {
    runtime: Option<Runtime>,
    threads: Arc<RuntimeThreads>,
}

impl TokioRuntime {
    /// Makes a runtime with that many workers, or with tokio's default. With 1, it is a current-thread
    /// runtime. Launches that are dropped on its threads count for `run`.
    pub(super) fn new(
        workers: Option<usize>,
        is_virtual: bool,
        run: Option<Arc<RunState>>,
    ) -> io::Result<Self> {
        let mut builder = match workers {
            Some(1) => Builder::new_current_thread(),
            _ => Builder::new_multi_thread(),
        };
        workers.map(|workers| builder.worker_threads(workers));
        if is_virtual {
            // The virtual clock takes a thread of the blocking pool for a task that is under way.
            builder.thread_keep_alive(Duration::from_millis(1));
        }
        let threads = RuntimeThreads::of(&mut builder, run);
        builder.thread_stack_size(stack_size()).enable_all();
        // tokio panics if the system refuses it a worker.
        let runtime = Some(
            catch(|| builder.build())
                .map_err(|panic| io::Error::other(panic.into_raw().message()))??,
        );
        threads.note_built();
        Ok(Self { runtime, threads })
    }

    #[track_caller]
    pub(super) fn assert_thread_may_block(&self) {
        // tokio has no way to ask whether this thread may block, so try it.
        if let Err(refusal) = catch(|| self.runtime().block_on(async {})) {
            refusal.discard();
            panic!(
                "`shajara::run` was called in an async tokio task, where it would block the \
                 runtime's thread; use `shajara::launch(routine).await`"
            );
        }
    }

    /// Returns a function that says whether the blocking pool has a thread.
    pub(super) fn has_blocking_threads(&self) -> impl Fn() -> bool + use<> {
        let threads = self.threads.clone();
        move || threads.has_blocking_threads()
    }

    pub(super) fn runtime(&self) -> &Runtime {
        (self.runtime.as_ref()).expect("only `drop` takes the runtime")
    }
}

impl Drop for TokioRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            self.threads.drain_queue(runtime.handle());
            shut_down(runtime);
            self.threads.finish_writes();
        }
    }
}

/// Shuts the runtime down, and waits until its tasks have been dropped, but not for its blocking
/// tasks.
fn shut_down(runtime: Runtime) {
    struct Signal(mpsc::Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            _ = self.0.send(());
        }
    }

    if runtime.handle().runtime_flavor() == RuntimeFlavor::CurrentThread {
        // This thread drops the tasks itself.
        return runtime.shutdown_background();
    }
    // The last worker to finish dropping tasks shuts the drivers down, which fires every timer.
    let entered = runtime.enter();
    let mut timer = pin!(unconstrained(tokio::time::sleep(Duration::MAX)));
    let (signal, fired) = mpsc::channel();
    let waker = Waker::from(Arc::new(Signal(signal)));
    _ = timer.as_mut().poll(&mut Context::from_waker(&waker));
    drop(entered);
    runtime.shutdown_background();
    _ = fired.recv();
}

/// Returns the runtime of the thread `shajara-cleanup`, which starts at the first call and never
/// shuts down. If the system refuses the thread, the next call tries again.
pub(super) fn library_runtime() -> io::Result<&'static Handle> {
    static STARTING: Mutex<()> = Mutex::new(());
    if let Some((handle, _)) = LIBRARY.get() {
        return Ok(handle);
    }
    let _starting = STARTING.lock();
    if let Some((handle, _)) = LIBRARY.get() {
        return Ok(handle);
    }
    let tokio = TokioRuntime::new(Some(1), false, None)?;
    let library = (tokio.runtime().handle().clone(), tokio.threads.clone());
    let thread = thread::Builder::new()
        .name("shajara-cleanup".into())
        .stack_size(stack_size());
    thread.spawn(move || {
        let _inside = Inside::enter(None);
        tokio.runtime().block_on(std::future::pending::<()>());
    })?;
    Ok(&LIBRARY.get_or_init(|| library).0)
}

/// Waits for the pending writes of the library's runtime, if it has started.
pub(super) fn finish_library_writes() {
    if let Some((handle, threads)) = LIBRARY.get() {
        threads.drain_queue(handle);
        threads.finish_writes();
    }
}
