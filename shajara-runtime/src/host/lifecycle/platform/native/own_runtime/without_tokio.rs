//! Without the feature `tokio`, and under shuttle, the threads that compute take the background tasks.

use crate::host::executors::pools::Pools;
use crate::host::executors::{RuntimeHandle, StdinReads};
use crate::host::lifecycle::platform::native::run_state::with_pools;

pub(crate) fn handle() -> Option<RuntimeHandle> {
    #[cfg(shajara_shuttle)]
    return RuntimeHandle::own();
    #[cfg(not(shajara_shuttle))]
    None
}

pub(crate) fn spawn<F: Future<Output = ()> + Send + 'static>(task: F) -> Result<(), F> {
    let Ok(cores) = with_pools(Pools::cores) else {
        return Err(task);
    };
    cores.clone().spawn(async move {
        task.await;
        drop(cores);
    });
    Ok(())
}

pub(crate) fn finish_blocking_work(_: StdinReads) {}
