//! The operations of a flow's reader, and of an `emit!` that is cancelled.

use crate::kernel::task::{Job, ScopeKey, Task};
use crate::kernel::tree::running;
use crate::kernel::tree::schedule::poll_flags;
use crate::kernel::tree::{current, with_running};

/// The flow of a coordinator's items. Only the coordinator's tree may use this, and only until the
/// coordinator has ended.
pub(crate) struct Upstream(ScopeKey);

impl Upstream {
    /// Starts the daemon that drives the running coordinator's flow, before any arm has started.
    pub(crate) fn start<W>(daemon: Job<W, ()>) -> Self {
        // The coordinator's `ChildScope` guards it.
        Self::start_task(daemon.into_parts().0)
    }

    fn start_task(daemon: Task) -> Self {
        with_running(|state, coordinator| {
            state.spawn_source(coordinator, daemon);
            Self(state.scope_of(coordinator))
        })
    }

    /// Cancels the flow's processes. Its daemons are still released after the coordinator's arms.
    pub(crate) fn stop(&self) {
        // The deferred actions are left to the caller's loop. They may stop the next flow of a
        // chain, so running them here would recurse (rule 28).
        current(|tree| tree.state.borrow_mut().stop_flow(self.0));
    }

    /// Whether the flow has processes other than daemons. After [`stop`](Self::stop), the
    /// coordinator is woken when it has none.
    pub(crate) fn is_running(&self) -> bool {
        with_running(|state, _| state.running_flow(self.0).is_some())
    }

    /// Whether the coordinator is itself a stopped flow, whose reader's arms may still be running.
    pub(crate) fn is_reader_held(&self) -> bool {
        with_running(|state, _| state.is_held(self.0))
    }
}

/// How many cleanups the running process is inside, across trees.
pub(crate) fn cleanup_depth() -> u16 {
    with_running(|state, key| state.cleanup_depth(key))
}

/// Whether the running process is in its own cleanup, or was spawned by cleanup.
pub(crate) fn is_cleanup() -> bool {
    with_running(|state, key| crate::kernel::tree::is_spared(state.processes[key].flags))
}

/// Cancels the running process, which has read a failed flow, even in a shield or a daemon.
pub(crate) fn stop_reader() {
    if !running::is_stopping() {
        with_running(|state, key| state.stop_reader(key));
    }
}

/// Whether it was a timeout that cancelled the running process.
pub(crate) fn has_timed_out() -> bool {
    with_running(|state, key| state.has_timed_out(key))
}

/// Makes the running process suspend at its next shajara operation, even if that is ready.
pub(crate) fn spend_budget() {
    poll_flags::spend_budget();
}
