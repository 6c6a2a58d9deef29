//! The operations of a flow's reader, and of an `emit!` that is cancelled.

use std::task::{Context, Waker};

use slotmap::{Key, KeyData};

use crate::base::sync::{Arc, AtomicBool, AtomicU64, Ordering::*};
use crate::kernel::task::{Job, ProcessKey, ScopeKey, Task};
use crate::kernel::tree::current::if_thin;
use crate::kernel::tree::schedule::{
    PollFlags, TreeHandle, Waiter, if_current, is_own, poll_flags,
};
use crate::kernel::tree::thin::Step;
use crate::kernel::tree::{current, is_thin, running, with_process, with_running};

pub(crate) use crate::kernel::task::{Handoff, ThinPort};

/// Stands for the emitters of a thin flow. No key has this value.
const THIN: u64 = 1;

/// The process that waits in `emit!`, if a reader may poll it in place for the next item.
#[derive(Default)]
pub(crate) struct ParkedEmitter {
    /// Its key, or `THIN`, or 0.
    process: AtomicU64,
    /// Whether a reader has polled it in place, and has had no item yet.
    is_asked: AtomicBool,
    /// How many items have been asked for, in place or not. Only the reader changes it.
    asks: AtomicU64,
}

impl ParkedEmitter {
    /// Only a process of the flow's own tree can be polled in place.
    #[inline]
    pub(crate) fn set(&self, emitter: Option<&Waiter>) {
        let word = match emitter {
            Some(Waiter::Process(key)) => key.data().as_ffi(),
            _ => 0,
        };
        self.process.store(word, Relaxed);
    }

    #[inline(always)]
    fn get(&self) -> Option<ProcessKey> {
        let word = self.process.load(Relaxed);
        (word > THIN).then(|| KeyData::from_ffi(word).into())
    }

    pub(crate) fn set_thin(&self) {
        self.process.store(THIN, Relaxed);
    }

    /// Whether the flow is thin, and nobody has waited at its port.
    #[inline(always)]
    pub(crate) fn is_thin(&self) -> bool {
        self.process.load(Relaxed) == THIN
    }

    /// Whether that process is the running one.
    #[inline(always)]
    pub(crate) fn is_running(&self, tree: &Arc<TreeHandle>) -> bool {
        (self.get()).is_some_and(|key| if_current(tree, |it| it.running.get()) == Some(key))
    }

    #[inline(always)]
    pub(crate) fn is_some(&self) -> bool {
        self.process.load(Relaxed) != 0
    }

    /// Asks that process for an item and polls it in place, if the running one may do so now.
    #[inline(never)]
    pub(crate) fn try_poll(&self, tree: &Arc<TreeHandle>, context: &Context<'_>) {
        let Some(key) = self.get().filter(|_| is_own(context) && !is_thin()) else {
            return;
        };
        if_current(
            tree,
            #[inline(always)]
            |tree| tree.try_poll_emitter(key, || self.ask(), || self.is_asked()),
        );
    }

    /// Does the same for the thin flow whose [`ThinPort`] has this address, or else promotes the running
    /// frame. Returns whether the flow is still thin, and has not ended.
    #[inline(never)]
    pub(crate) fn try_poll_thin(&self, port: usize, context: &mut Context<'_>) -> bool {
        let ask = || {
            if !self.is_asked() {
                self.ask();
            }
        };
        let step = if_thin(
            #[inline(always)]
            |thin| is_own(context).then(|| thin.try_read_flow(port, ask, context))?,
        );
        if step == Some(None) {
            running::promote();
        }
        step == Some(Some(Step::Suspended))
    }

    #[inline(always)]
    fn ask(&self) {
        self.is_asked.store(true, Relaxed);
        self.count_ask();
    }

    #[inline(always)]
    pub(crate) fn count_ask(&self) {
        self.asks.store(self.asks.load(Relaxed) + 1, Release);
    }

    #[inline(always)]
    pub(crate) fn asks(&self) -> u64 {
        self.asks.load(Acquire)
    }

    #[inline(always)]
    pub(crate) fn is_asked(&self) -> bool {
        self.is_asked.load(Relaxed)
    }

    /// Notes that the reader has its item, or asks for it in the usual way.
    #[inline(always)]
    pub(crate) fn end_ask(&self) {
        self.is_asked.store(false, Relaxed);
    }
}

/// Whether a flow that the running frame reads may start thin.
pub(in crate::kernel::tree) fn may_be_thin() -> bool {
    if_thin(|thin| thin.may_have_flow())
        .unwrap_or_else(|| with_process(|tree| tree.state.borrow().may_run_ahead))
}

/// Whether the running frame is being polled in place by the reader of its flow, and has offered no item
/// since. If it has been cancelled meanwhile, it will be polled again.
#[inline(always)]
pub(crate) fn is_asked_in_place() -> bool {
    poll_flags::is_raised(PollFlags::ASKED)
}

/// Notes that the running process has offered an item.
#[inline(always)]
pub(crate) fn end_ask_in_place() {
    poll_flags::lower(PollFlags::ASKED);
}

/// Has a waker woken when the running process, a source daemon, is released. That process must drop this.
pub(crate) struct OnRelease(());

impl OnRelease {
    #[inline]
    pub(crate) fn wake(waker: impl FnOnce() -> Waker) -> Self {
        if !is_thin_source() {
            Self::replace(Some(waker()));
        }
        Self(())
    }

    fn replace(waker: Option<Waker>) {
        let _previous = with_running(|state, daemon| {
            let group = state.processes[daemon].scope;
            std::mem::replace(&mut state.scopes[group].cold().on_release, waker)
        });
    }
}

impl Drop for OnRelease {
    #[inline]
    fn drop(&mut self) {
        if !is_thin_source() {
            Self::replace(None);
        }
    }
}

/// A thin daemon is released only with a flow that has no cleanup, and promotion gives it its waker.
#[inline]
fn is_thin_source() -> bool {
    if_thin(|thin| thin.is_source()) == Some(true)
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

    fn start_task(mut daemon: Task) -> Self {
        daemon.inherit_context();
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
    let of_thin = if_thin(|thin| thin.base.cleanup_depth());
    (of_thin.filter(|_| !poll_flags::is_raised(PollFlags::IN_CLEANUP)))
        .unwrap_or_else(|| with_running(|state, key| state.cleanup_depth(key)))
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

/// Returns whether it was a timeout, and no force, that cancelled the running process. If so, the process may
/// finish its operation, and suspends at its next one even if that is ready.
pub(crate) fn try_outlast_timeout() -> bool {
    let may_go_on = with_running(|state, key| state.has_timed_out(key)) && !running::is_forced();
    if may_go_on {
        // Otherwise a loop would go on to receive a message that it can no longer emit.
        poll_flags::spend_budget();
    }
    may_go_on
}
