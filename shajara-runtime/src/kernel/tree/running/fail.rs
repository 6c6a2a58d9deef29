//! How the running process fails, or adds to the error of its scope (rules 15 and 17).

use std::task::Poll;

use super::child_scope::abort_if_waiting;
use super::{trace, unwind};
use crate::base::label::Site;
use crate::error::{
    FailureDescription, NodeItem, Notes, Panic, PartialTrace, RawFailure, ScopeError,
};
use crate::kernel::task::{OnFailure, running_label};
use crate::kernel::tree::current::{if_thin, is_thin_unrecorded, with_unrecorded_thin};
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::thin::ThinFailure;
use crate::kernel::tree::{current, with_running};

/// Gives the failures of the running task to its process.
pub(in crate::kernel) struct RunningProcess;

impl OnFailure for RunningProcess {
    fn may_keep_err(&self) {
        poll_flags::raise(PollFlags::ERR_IS_VALUE);
    }

    fn returned_err(&self, site: &'static Site) {
        trace::leave_frame(site);
    }

    fn kept_err(&self) {
        trace::discard();
    }

    fn failed(&self, failure: RawFailure) {
        fail_returned(failure);
    }

    fn panicked(&self, panic: Panic) {
        fail_with_panic(panic);
    }
}

/// Fails the process, and so its scope.
#[cold]
pub(crate) fn fail(failure: RawFailure) {
    fail_in_tree(failure, trace::take_or_inherit());
}

fn fail_in_tree(failure: RawFailure, trace: PartialTrace) {
    let behind = trace.take_behind();
    current(|tree| tree.fail_process(tree.running.get(), failure.on(Some(trace)), behind));
}

/// Like [`fail`], for a frame that has returned, and so may stay thin.
#[cold]
fn fail_returned(failure: RawFailure) {
    if !is_thin_unrecorded() || failure.is_interruption() {
        return fail(failure);
    }
    let trace = trace::take_or_inherit();
    if !can_fail_thin(&trace) || if_thin(|thin| thin.has_caller()) != Some(true) {
        return fail_in_tree(failure, trace);
    }
    let (process, failure) = (running_label(), failure.on(Some(trace)));
    if_thin(|thin| thin.fail(ThinFailure::Error(NodeItem { process, failure })));
}

/// Whether the running frame is thin, and can stay so while the failure with this trace ends its scope.
fn can_fail_thin(trace: &PartialTrace) -> bool {
    with_unrecorded_thin(|thin| thin.is_some_and(|thin| thin.may_fail())) && !trace.is_marked()
}

/// Like [`fail`], and the process stops when the result is returned to its frame.
pub(crate) fn fail_and_stop<T>(failure: RawFailure) -> Poll<T> {
    fail(failure);
    unwind::unwind()
}

/// Adds a note to the report of the timeout or cancellation that is stopping the process.
pub(crate) fn note(text: String) {
    with_running(|state, key| state.add_notes(key, &Notes::one(text)));
}

/// Cancels the rest of the process's scope as a failure would, for an `Err` that the process keeps as
/// its value, and returns that `Err`'s trace. `describe` is called if a recording or a snapshot may need it.
#[cold]
pub(crate) fn fail_with_value(
    describe: impl FnOnce(PartialTrace) -> FailureDescription,
) -> PartialTrace {
    let trace = trace::take_or_inherit();
    if can_fail_thin(&trace) {
        if_thin(|thin| thin.fail(ThinFailure::Value));
        return trace;
    }
    current(|tree| tree.note_returned(|| describe(trace.clone())));
    // The scope counts as failed even if it had been cancelled, so a cancelled caller cannot handle the `Err`.
    with_running(|state, key| state.begin_failing(key));
    trace
}

/// Fails the process, unless this panic already has. Returns its trace, for a panic that will go on unwinding.
#[cold]
pub(crate) fn fail_with_panic(panic: Panic) -> PartialTrace {
    abort_if_waiting();
    let trace = trace::take().unwrap_or_default();
    if !panic.is_reported() {
        let (failure, behind) = (panic.into_raw_on(trace.clone()), trace.take_behind());
        current(|tree| tree.fail_process(tree.running.get(), failure, behind));
    }
    trace
}

/// Gives to the process's scope the error of a child scope, which the process will not receive.
pub(crate) fn pass_up(error: ScopeError) {
    with_running(|state, key| {
        if error.stopped_foreign_wait() {
            state.note_foreign_wait(state.scope_of(key));
        }
        state.pass_up(key, error);
    });
}
