//! The operations of a coordinator: the entry of `all!`, `race!`, `each!` or `any!`, which starts
//! an arm for each piece of work, and is told when each one ends.

use super::raw::{Job, Join, ProcessKey};
use super::tree::{ArmEnd, ArmKey, ArmMode, ScopeKind, with_running};

/// Starts an arm at the back of the queue. `key` comes back in its [`ArmEnd`].
pub(crate) fn start<W, T>(job: Job<W, T>, mode: ArmMode, key: ArmKey) -> Join<T> {
    let (entry, join) = job.into_arm(ScopeKind::Arm { mode, key });
    schedule(entry);
    join
}

#[inline]
fn schedule(entry: ProcessKey) {
    with_running(|state, _| state.schedule(entry));
}

/// Starts an arm that is polled as soon as the coordinator suspends, which it must do next. With
/// `more`, the coordinator is polled again after the arm, ahead of the other ready processes.
pub(crate) fn start_now<W, T>(
    job: Job<W, T>,
    mode: ArmMode,
    key: ArmKey,
    index: usize,
    more: bool,
) -> Join<T> {
    let (entry, join) = job.into_arm(ScopeKind::Arm { mode, key });
    run_next(entry, index, more);
    join
}

#[inline]
fn run_next(entry: ProcessKey, index: usize, more: bool) {
    with_running(|state, coordinator| {
        if state.journal.is_some() {
            state.observe_item(entry, index);
        }
        state.queue.run_next(entry);
        if more {
            state.schedule_first(coordinator);
        }
    });
}

/// Starts the daemon that drives the flow of the coordinator's items, before any arm has started.
pub(crate) fn start_source<W>(job: Job<W, ()>) {
    job.into_source();
}

/// Takes the oldest arm that has ended. The coordinator is polled whenever one does.
pub(crate) fn next_end() -> Option<ArmEnd> {
    with_running(|state, coordinator| {
        let scope = state.processes[coordinator].scope;
        state.scopes[scope].cold.as_mut()?.ended_arms.pop_front()
    })
}

/// Whether an arm has its value and has cancelled the others, and is still cleaning up.
pub(crate) fn has_winner() -> bool {
    with_running(|state, coordinator| {
        let cold = state.scopes[state.scope_of(coordinator)].cold.as_ref();
        let winner = cold.and_then(|cold| cold.winner);
        winner.is_some_and(|arm| state.scopes.contains_key(arm))
    })
}
