//! The tokio runtimes that shajara starts, so that crates built on tokio work with no set-up.

use std::sync::{Arc, OnceLock};
use std::{io, thread};

use tokio::runtime::{Builder, Handle, Runtime};

use super::cleanups::Inside;
use super::writes::BlockingThreads;
use crate::base::sync::Mutex;
use crate::error::catch;

static LIBRARY: OnceLock<(Handle, Arc<BlockingThreads>)> = OnceLock::new();

/// A current-thread runtime with every driver that the program's tokio has been built with.
///
/// Dropping it waits for its pending writes, and for no other blocking task.
pub(super) struct TokioRuntime {
    runtime: Option<Runtime>,
    threads: Arc<BlockingThreads>,
}

impl TokioRuntime {
    pub(super) fn new() -> io::Result<Self> {
        let mut builder = Builder::new_current_thread();
        let threads = BlockingThreads::of(&mut builder);
        let runtime = Some(builder.enable_all().build()?);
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

    pub(super) fn runtime(&self) -> &Runtime {
        (self.runtime.as_ref()).expect("only `drop` takes the runtime")
    }
}

impl Drop for TokioRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            self.threads.drain_queue(runtime.handle());
            runtime.shutdown_background();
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
    let tokio = TokioRuntime::new()?;
    let library = (tokio.runtime().handle().clone(), tokio.threads.clone());
    let thread = thread::Builder::new().name("shajara-cleanup".into());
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
