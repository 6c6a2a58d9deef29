//! The tokio runtimes that shajara starts, so that crates built on tokio work with no set-up.

use std::sync::{Arc, OnceLock};
use std::{io, thread};

use tokio::runtime::{Builder, Handle, Runtime};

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
            builder.thread_keep_alive(std::time::Duration::from_millis(1));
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
            let tasks = runtime.metrics();
            runtime.shutdown_background();
            self.threads.join_workers(&tasks);
            self.threads.finish_writes();
        }
    }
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
