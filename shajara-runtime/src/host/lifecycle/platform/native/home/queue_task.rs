//! The task through which a thread's own executor serves its home's queue.

use std::io::{Write, stderr};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Home;
use crate::base::sync::Arc;
use crate::host::lifecycle::owner::OwnedLaunch;
use crate::shared::Watch;

/// Serves the queue until every task has ended, or a newer one of these has started. The newer one takes over
/// because the executor of the older may have stopped without dropping it.
pub(super) struct QueueTask {
    home: Arc<Home>,
    /// Its number, and its place among those who serve the queue, once it has started.
    started: Option<(u64, Watch<dyn OwnedLaunch>)>,
}

impl QueueTask {
    pub(super) fn new(home: Arc<Home>) -> Self {
        let started = None;
        Self { home, started }
    }
}

impl Future for QueueTask {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { home, started } = self.get_mut();
        let own = started.take().map(|(number, _)| number);
        let mut state = home.state.lock();
        if own.is_some_and(|own| own != state.queue_tasks) {
            return Poll::Ready(());
        }
        let replaces_another = own.is_none() && mem::replace(&mut state.has_queue_task, true);
        state.queue_tasks += u64::from(own.is_none());
        let number = state.queue_tasks;
        drop(state);
        if replaces_another {
            home.tasks.notify();
        }
        *started = Some((number, home.tasks.watch(context.waker())));
        home.run_queued();
        if home.tasks.is_empty() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

impl Drop for QueueTask {
    fn drop(&mut self) {
        let own = self.started.take().map(|(number, _)| number);
        let is_unserved = !self.home.tasks.is_empty() && !self.home.tasks.is_watched();
        let mut state = self.home.state.lock();
        if own == Some(state.queue_tasks) {
            state.has_queue_task = false;
        }
        if is_unserved && !mem::replace(&mut state.has_warned, true) {
            drop(state);
            // If standard error is closed, there is nowhere to say this.
            let _ = writeln!(
                stderr(),
                "shajara: a local launch has work left, and its thread has no executor for it. It goes \
                 on when the thread next waits for shajara, or ends. Keep a `LocalSet` running, or call \
                 `shajara::set_local_spawner`."
            );
        }
    }
}
