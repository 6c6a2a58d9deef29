//! The operations of a flow's reader, and of an `emit!` that is cancelled.

use std::task::Context;

use slotmap::{Key, KeyData};

use crate::base::sync::{Arc, AtomicU64, Ordering::Relaxed};
use crate::kernel::task::{Job, ProcessKey, ScopeKey, Task};
use crate::kernel::tree::schedule::{TreeHandle, Waiter, if_current, is_own, poll_flags};
use crate::kernel::tree::thin::{self, ThinScopes};
use crate::kernel::tree::{Flags, Tree, current, is_thin, running, with_running};

pub(crate) use crate::kernel::task::Handoff;

/// The process that waits in `emit!`, if a reader may poll it in place for the next item.
#[derive(Default)]
pub(crate) struct Parked(AtomicU64);

impl Parked {
    /// Only a process of the flow's own tree can be polled in place.
    #[inline]
    pub(crate) fn set(&self, emitter: Option<&Waiter>) {
        let word = match emitter {
            Some(Waiter::Process(key)) => key.data().as_ffi(),
            _ => 0,
        };
        self.0.store(word, Relaxed);
    }

    #[inline(always)]
    fn get(&self) -> Option<ProcessKey> {
        let word = self.0.load(Relaxed);
        (word != 0).then(|| KeyData::from_ffi(word).into())
    }

    /// Whether that process is the running one.
    #[inline(always)]
    pub(crate) fn is_running(&self, tree: &Arc<TreeHandle>) -> bool {
        (self.get()).is_some_and(|key| if_current(tree, |it| it.running.get()) == Some(key))
    }

    /// Returns the turn of that process, if the running one may poll it now.
    #[inline(always)]
    pub(crate) fn turn(&self, tree: &Arc<TreeHandle>, context: &Context<'_>) -> Option<Turn> {
        let key = self.get().filter(|_| is_own(context) && !is_thin())?;
        if_current(tree, |tree| tree.admits_emitter(key))?.then_some(Turn(key))
    }
}

/// The right to poll an emitter in place, at once.
pub(crate) struct Turn(ProcessKey);

impl Turn {
    #[inline(always)]
    pub(crate) fn take(self) {
        current(|tree| tree.poll_in_place(self.0));
    }
}

impl Tree {
    #[inline]
    fn admits_emitter(&self, key: ProcessKey) -> bool {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::WAITING)
            .union(Flags::OBSERVED)
            .union(Flags::CUSTOM_SCHEDULED);
        let mut state = self.state.borrow_mut();
        let emitter = state.processes.get(key);
        emitter.is_some_and(|it| it.task.is_some() && !it.flags.intersects(UNUSUAL))
            && thin::is_allowed()
            && ThinScopes::may_wait_on(&state.clock, self.idle.is_some())
            && state.queue.is_fifo()
            && poll_flags::may_poll_in_place()
            && !self.has_new_os_signals()
            && state.queue.try_step_in_place()
    }
}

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
