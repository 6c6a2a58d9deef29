//! The operations of a coordinator: the entry of `all!`, `race!`, `each!` or `any!`, which starts
//! an arm for each piece of work, and is told when each one ends.

use std::mem;

use slotmap::DefaultKey;

use crate::error::RawFailure;
use crate::kernel::task::{Job, Join, ProcessKey, Task};
use crate::kernel::tree::{
    ArmEnd, ArmMode, Cause, ScopeKind, ThinKind, ThinScopes, if_thin, running, with_running,
    with_tree,
};

/// Starts an arm at the back of the queue. `key` comes back in its [`ArmEnd`].
pub(crate) fn start<W, T>(job: Job<W, T>, mode: ArmMode, key: DefaultKey) -> Join<T> {
    let (task, join, _) = job.into_parts();
    if let Some(entry) = open(task, mode, key, ThinScopes::start) {
        schedule(entry);
    }
    join
}

/// Adds an arm under the running coordinator, whose `ChildScope` guards it. Gives a thin one to `start_thin`,
/// and otherwise returns its entry, which is not yet queued.
#[inline]
fn open(
    task: Task,
    mode: ArmMode,
    key: DefaultKey,
    start_thin: fn(&mut ThinScopes, Task, ThinKind),
) -> Option<ProcessKey> {
    if mode.fails_combinator() && if_thin(|thin| thin.has_room()) == Some(true) {
        if_thin(|thin| start_thin(thin, task, ThinKind::Arm(mode, key)));
        return None;
    }
    let kind = ScopeKind::Arm { mode, key };
    Some(with_running(|state, coordinator| {
        state.open_arm(coordinator, Some(task), kind)
    }))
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
    key: DefaultKey,
    index: usize,
    more: bool,
) -> Join<T> {
    let (task, join, _) = job.into_parts();
    match open(task, mode, key, ThinScopes::enter) {
        Some(entry) => run_next(entry, index, more),
        None if more => _ = if_thin(ThinScopes::schedule_first),
        None => {}
    }
    join
}

#[inline]
fn run_next(entry: ProcessKey, index: usize, more: bool) {
    with_running(|state, coordinator| {
        if state.is_recorded() {
            state.observe_item(entry, index);
        }
        if state.has_stopped(coordinator) {
            state.cancel_late_item(entry);
        }
        state.queue.run_next(entry);
        if more {
            state.schedule_first(coordinator);
        }
    });
}

/// Takes the oldest arm that has ended. The coordinator is polled whenever one does.
pub(crate) fn next_end() -> Option<ArmEnd> {
    if_thin(ThinScopes::take_ended_arm).unwrap_or_else(|| {
        with_running(|state, coordinator| {
            let scope = state.processes[coordinator].scope;
            state.scopes[scope].cold.as_mut()?.ended_arms.pop_front()
        })
    })
}

/// Whether the combinator has been cancelled, has failed or has its winner. The coordinator is polled
/// when it does. A thin one never has.
#[inline]
pub(crate) fn has_stopped() -> bool {
    with_tree(|tree| tree.is_some_and(|tree| tree.state.borrow().has_stopped(tree.running.get())))
}

/// Cancels the combinator for a failure that [`fail_with_cause`] will bring later.
pub(crate) fn begin_failing() {
    with_running(|state, key| state.cancel_scope(state.scope_of(key), Cause::Failure));
}

/// Adds the failure that [`begin_failing`] was for, ahead of those that have come since.
pub(crate) fn fail_with_cause(cause: RawFailure) {
    let scope = with_running(|state, key| state.scope_of(key));
    let later = with_running(|state, _| mem::take(&mut state.scopes[scope].cold().failures));
    running::fail(cause);
    with_running(|state, _| state.scopes[scope].cold().failures.extend(later));
}
