//! The tokio runtime that a run starts, so that crates built on tokio work with no set-up.
//!
//! `executors/with_tokio` lists what this assumes of tokio.

mod drivers;
mod timekeeper;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use self::timekeeper::RunTimekeeper;
use crate::error::catch;
use crate::host::executors::{RuntimeHandle, StdinReads, TokioThreads};
use crate::host::lifecycle::run_state::{Inside, RunState};
use crate::host::runs::supervisor::Timekeeper;

/// The runtime of a run. On the real clock, it has every driver that the program's tokio has been built with.
pub(super) struct RunRuntime {
    runtime: Option<Runtime>,
    threads: Arc<TokioThreads>,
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
        // The run holds a handle of the runtime, and so of this hook.
        let weak = Arc::downgrade(run);
        let threads =
            TokioThreads::of(&mut builder, move || Inside::enter_for_good(weak.upgrade()));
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
        threads.note_workers();
        let handle = RuntimeHandle::of(&runtime);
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

    /// Drops tokio's tasks, and waits for its blocking pool.
    pub(super) fn shut_down(mut self, reads: StdinReads) {
        if self.timekeeper.take().is_some_and(|it| !it.stop()) {
            return;
        }
        let _input = self.threads.end_input(reads);
        drop(self.runtime.take());
    }
}

/// Does not wait. The runtime is left only if its pool has stalled, or after a panic, perhaps in async code.
impl Drop for RunRuntime {
    fn drop(&mut self) {
        if let Some(timekeeper) = &self.timekeeper {
            timekeeper.stop();
        }
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
