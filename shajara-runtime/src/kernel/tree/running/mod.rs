//! Operations on the running process: the one that this thread is polling or dropping.
//!
//! Except for [`is_in_tree`], [`promote`], [`witness`], [`is_process`], [`is_stopping`], [`is_unstarted`],
//! [`bindings`], [`read_bindings`] and [`isolated`], each panics outside a process.

pub(crate) mod arms;
pub(in crate::kernel) mod call;
mod child_scope;
pub(in crate::kernel) mod defer;
mod fail;
pub(crate) mod flows;
pub(in crate::kernel) mod spawn;
pub(crate) mod trace;
pub(in crate::kernel) mod unwind;

use std::task::Poll;

use super::current::if_thin;
use super::schedule::poll_flags;
use super::schedule::{PollFlags, TreeHandle, Waiter};
use super::snapshot::Snapshot;
use super::thin::Base;
use super::wait::Latch;
use super::{Ancestry, Flags, Observer, State, Tree, Witness, current, is_thin, with_running};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::Label;
use crate::base::sync::Arc;
use crate::error::call_out;
use crate::kernel::task::{is_task_running, running_label};
use crate::kernel::tree::{with_process, with_tree};
use crate::shared::{Clock, Tracked};
use crate::sys::Instant;

pub(in crate::kernel) use self::fail::RunningProcess;
pub(crate) use self::fail::{fail, fail_and_stop, fail_with_panic, fail_with_value, note, pass_up};
pub(crate) use self::unwind::is_unstarted;
pub(crate) use super::current::promote;
pub(crate) use super::schedule::poll_flags::without_polls_in_place;
pub(crate) use crate::kernel::task::{bind, bindings, read_bindings, unbind};

/// Whether this thread is polling a tree, so that blocking would stop all its processes.
#[inline]
pub(crate) fn is_in_tree() -> bool {
    with_tree(|tree| tree.is_some()) || is_thin()
}

/// Whether this thread is polling or dropping a process.
#[inline]
pub(crate) fn is_process() -> bool {
    is_task_running()
}

/// Runs user code in the middle of a poll, such that it cannot change how that poll ends.
pub(crate) fn isolated(user_code: impl FnOnce()) {
    poll_flags::with_fresh_flags(|| call_out(user_code));
}

/// The process's name, and where it was started.
pub(crate) fn label() -> Label {
    running_label().expect("a primitive runs inside a routine")
}

/// The process's id, its scope's, and the names of that scope and its ancestors.
pub(crate) fn position() -> (ProcessId, ScopeId, Arc<Ancestry>) {
    with_running(|state, key| {
        let scope = state.scope_of(key);
        let (process, ancestry) = (state.process_id(key), state.ancestry(scope));
        (process, state.scope_id(scope), ancestry)
    })
}

/// The process's tree.
pub(crate) fn tree() -> Arc<TreeHandle> {
    let handle = |tree: &Tree| tree.handle.clone();
    with_tree(|tree| tree.map(handle)).unwrap_or_else(|| current(handle))
}

/// What wakes the process, given its tree.
pub(crate) fn waiter() -> Waiter {
    Waiter::Process(current(|tree| tree.running.get()))
}

/// When a timeout will cancel the process.
pub(crate) fn deadline() -> Option<Instant> {
    let earliest =
        if_thin(|thin| thin.deadline()).unwrap_or_else(|| Base::of_running(|base| base.deadline()));
    earliest.filter(|_| !poll_flags::is_raised(PollFlags::IN_CLEANUP))
}

/// The tree's clock.
pub(crate) fn clock() -> Clock {
    Base::of_running(|base| base.clock())
}

/// The tree as it is now, with its `parallel!` subtrees.
pub(crate) fn snapshot() -> Snapshot {
    current(|tree| tree.partial_snapshot()).complete()
}

/// Whether an observer exits the current `tracing` span after each poll, and enters it again.
pub(crate) fn keeps_spans() -> bool {
    with_tree(|tree| tree.is_some_and(|tree| tree.observers.iter().any(|it| it.keeps_spans())))
}

/// The tree's journal, if it is recorded, and the process's id there.
pub(crate) fn journal() -> Option<(Arc<dyn Observer>, ProcessId)> {
    with_running(|state, key| Some((state.journal()?.clone(), state.process_id(key))))
}

/// Where a recording would show a failure of this thread's tree, if it is polling one that is recorded.
pub(crate) fn witness() -> Option<Witness> {
    if if_thin(|thin| thin.is_recorded()) == Some(true) {
        promote();
    }
    with_tree(|tree| tree?.witness())
}

/// Records the tree from now on.
pub(crate) fn adopt_journal(journal: Arc<dyn Observer>) {
    with_running(|state, key| state.adopt_journal(journal, key));
}

#[inline]
fn flags() -> Flags {
    with_process(|tree| tree.state.borrow().processes[tree.running.get()].flags)
}

/// Whether a grace period has run out, so that even the process's cleanup must stop.
pub(crate) fn is_forced() -> bool {
    flags().contains(Flags::FORCED)
}

/// Whether the process has been cancelled and is not in cleanup, or is forced. What it is waiting for must
/// then stop too.
#[inline]
pub(crate) fn must_stop() -> bool {
    let flags = flags();
    flags.contains(Flags::FORCED)
        || flags.contains(Flags::CANCELED) && !poll_flags::is_raised(PollFlags::IN_CLEANUP)
}

/// Whether a failure has cancelled the code that is running, so that its result is of no use.
pub(crate) fn is_doomed() -> bool {
    if if_thin(|thin| thin.base.may_be_doomed()) == Some(false) {
        return false;
    }
    let is_doomed = current(|tree| {
        let state = tree.state.borrow();
        let scope = &state.scopes[state.processes[tree.running.get()].scope];
        let (is_doomed, is_exposed) = (scope.is_doomed, scope.inherited.exposed);
        drop(state);
        let from_outside = is_exposed && tree.handle.is_doomed();
        if from_outside {
            // The process may stop before the cancellation arrives, and its scope would then owe a value.
            tree.update(State::cancel_root);
        }
        is_doomed || from_outside
    });
    is_doomed && !flags().contains(Flags::SHIELDED) && !poll_flags::is_raised(PollFlags::IN_CLEANUP)
}

/// Whether this thread is polling a process that will stop at its next suspension.
pub(crate) fn is_stopping() -> bool {
    poll_flags::is_under_way() && {
        current(|tree| tree.apply_cancel_request());
        must_stop()
    }
}

/// Whether the process has a place in the queue besides this poll.
pub(crate) fn is_queued() -> bool {
    !is_thin() && flags().contains(Flags::QUEUED)
}

/// Suspends the process such that a cancellation wakes it instead of dropping it. To stop, it later
/// returns `Pending` without calling this.
#[inline]
pub(crate) fn wait_through_cancel<T>() -> Poll<T> {
    poll_flags::raise(PollFlags::HANDLES_CANCEL);
    Poll::Pending
}

/// Cancels the process's scope. The process stops when the result is returned to its frame.
pub(crate) fn cancel_scope<T>() -> Poll<T> {
    let shielded = with_running(|state, key| state.cancel_own_scope(key));
    // Any other process waits for its place in the order of unwinding (rules 10 and 12).
    if shielded || poll_flags::is_raised(PollFlags::IN_CLEANUP) {
        unwind::unwind()
    } else {
        Poll::Pending
    }
}

/// The latch that is set when the process's scope begins to close, and whether a cancellation of
/// the root reaches that scope at once.
///
/// A daemon that may be kept goes on after its scope has begun to close. So its latch is its group's, which
/// is set when it is released.
pub(crate) fn closing_latch() -> (Arc<Latch>, bool) {
    let tree = tree();
    with_running(|state, key| {
        let (own, visible) = (state.processes[key].scope, state.scope_of(key));
        let is_apart = state.scopes[visible].home().is_some();
        let scope = &mut state.scopes[if is_apart { own } else { visible }];
        let signal = &mut scope.cold().cancel_signal;
        let latch = signal.get_or_insert_with(|| Latch::new(tree)).clone();
        if scope.closing {
            latch.set_quietly();
        }
        (latch, scope.inherited.exposed)
    })
}

/// Returns a guard that stops the virtual clock while a pool thread works for the process.
pub(crate) fn tracked() -> Tracked {
    let tracker = current(|tree| tree.tracker_of(&tree.state.borrow(), tree.running.get()));
    Tracked::new(tracker.as_ref())
}
