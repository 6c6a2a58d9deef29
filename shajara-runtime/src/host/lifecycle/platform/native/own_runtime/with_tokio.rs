//! The tokio runtime of the thread `shajara-cleanup`.

use std::cell::Cell;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use tokio::runtime::Builder;

use crate::host::executors::pools::stack_size;
use crate::host::executors::{RuntimeHandle, StdinReads, TokioThreads};
use crate::host::lifecycle::platform::native::run_state::Inside;

/// How long a thread of the blocking pool outlasts its work, where shajara has to know that the pool is idle.
const BRIEFLY: Duration = Duration::from_millis(1);

static OWN: OnceLock<(RuntimeHandle, Arc<TokioThreads>)> = OnceLock::new();

thread_local! {
    static IS_IN_OWN_POOL: Cell<bool> = const { Cell::new(false) };
}

/// Returns the runtime of the thread `shajara-cleanup`, which starts at the first call. If the system
/// refuses the thread, the next call tries again.
pub(crate) fn handle() -> Option<RuntimeHandle> {
    static STARTING: Mutex<()> = Mutex::new(());
    if OWN.get().is_none() {
        let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        if OWN.get().is_none() {
            let _ = OWN.set(start()?);
        }
    }
    Some(OWN.get()?.0.clone())
}

/// Builds the runtime on its own thread, since the caller may be a destructor that tokio is running.
fn start() -> Option<(RuntimeHandle, Arc<TokioThreads>)> {
    let (built, is_built) = mpsc::channel();
    let thread = thread::Builder::new()
        .name("shajara-cleanup".into())
        .stack_size(stack_size());
    let serve = move || {
        let _inside = Inside::enter(None);
        let mut builder = Builder::new_current_thread();
        builder.thread_keep_alive(BRIEFLY).enable_all();
        let threads = TokioThreads::of(&mut builder, || {
            Inside::enter_for_good(None);
            IS_IN_OWN_POOL.set(true);
        });
        if let Ok(runtime) = builder.build() {
            let _ = built.send((RuntimeHandle::of(&runtime), threads));
            runtime.block_on(std::future::pending::<()>());
        }
    };
    thread.spawn(serve).ok()?;
    is_built.recv().ok()
}

/// Spawns a task on shajara's own runtime, or gives it back if that cannot start.
pub(crate) fn spawn<F: Future<Output = ()> + Send + 'static>(task: F) -> Result<(), F> {
    let Some(own) = handle() else {
        return Err(task);
    };
    own.spawn(task);
    Ok(())
}

/// Waits until its blocking pool is idle, as a shutdown would.
pub(crate) fn finish_blocking_work(reads: StdinReads) {
    if let Some((_, threads)) = OWN.get() {
        let _input = threads.end_input(reads);
        threads.wait_until_at_most(usize::from(IS_IN_OWN_POOL.get()));
    }
}
