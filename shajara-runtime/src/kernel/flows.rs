//! The operations of a flow's reader, and of an `emit!` that is cancelled.

use super::raw::{Job, ScopeKey};
use super::running;
use super::schedule::signals;
use super::tree::{current, with_running};

/// The flow of a coordinator's items. Only the coordinator's tree may use this, and only until the
/// coordinator has ended.
pub(crate) struct Upstream(ScopeKey);

impl Upstream {
    /// Starts the daemon that drives the running coordinator's flow, before any arm has started.
    pub(crate) fn start<W>(daemon: Job<W, ()>) -> Self {
        daemon.into_source();
        Self(with_running(|state, key| state.scope_of(key)))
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
    with_running(|state, key| super::tree::is_spared(state.processes[key].flags))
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
    signals::spend_budget();
}
