//! Follows an `Err` or a panic out of the routines of a process, so that its report says where it
//! happened (rule 43). Only a failure runs any of this.
//!
//! The macros tell of each way out of a frame. From there until a caller or the process takes it, the
//! failure's trace is *pending*. A call puts the trace away under its own key, and the trace
//! goes on only if a way out names that key. So an error that is handled leaves nothing in a later report.
//!
//! A trace also has *marks*: that its failure is a cleanup's, and the failures behind it. A way out that
//! only may have made its error from a call's starts a new trace, but keeps the marks, so that
//! `retry!` does not repeat work whose cleanup has failed.

use std::cell::Cell;

use crate::base::label::{Line, Site};
use crate::error::{LeftBy, PartialTrace, Provenance};
use crate::kernel::tree::current::{if_thin, is_thin_unrecorded, with_unrecorded_thin};
use crate::kernel::tree::{current, is_thin, with_running};

/// The key of a way out whose error comes from no call.
const NEW: u32 = 0;
/// The key of a way out that only passes on what is pending, as `#[instrument]`'s do. A call
/// whose value is its frame's has this key too, and leaves its trace pending.
const PENDING: u32 = u32::MAX;
/// The key of a way out whose error may come from any call.
const ANY_CALL: u32 = u32::MAX - 1;
/// The key for the marks of a launch, which plain async code hands to whichever `.await` polls it.
const LAUNCH: u32 = u32::MAX - 2;

/// Notes that the running frame is being left with an `Err` at `line`.
#[cold]
pub(crate) fn note_exit(line: &'static Line) {
    let trace = match line.2 {
        PENDING => return,
        NEW => PartialTrace::at(line),
        ANY_CALL => derive(PartialTrace::at(line), None),
        call => take_of(call).unwrap_or_else(|| derive(PartialTrace::at(line), Some(LAUNCH))),
    };
    restore(Some(trace));
}

/// Notes that the frame defined at `site` has given an `Err`.
#[cold]
pub(in crate::kernel) fn leave_frame(site: &'static Site) {
    let trace = take_or_inherit_from((!site.may_pass_on).then_some(LAUNCH));
    trace.leave(site, LeftBy::Error);
    restore(Some(trace));
}

/// Takes the pending trace, or else makes one for an error that may come from any call.
#[cold]
pub(in crate::kernel) fn take_or_inherit() -> PartialTrace {
    take_or_inherit_from(None)
}

fn take_or_inherit_from(call: Option<u32>) -> PartialTrace {
    // A recording gives a blank trace to an `Err` that has none, to know it again after a `defer!`.
    let is_recorded = || !is_thin() && current(|tree| tree.state.borrow().is_recorded());
    match take() {
        Some(trace) if !(is_recorded() && trace.is_blank()) => trace,
        blank => derive(blank.unwrap_or_default(), call),
    }
}

/// Readies a new trace, whose error may have been made from that of `call`, or else of any call.
fn derive(trace: PartialTrace, call: Option<u32>) -> PartialTrace {
    if is_thin_unrecorded() {
        return trace;
    }
    with_running(|state, process| {
        if state.is_recorded() {
            trace.set_provenance(match call {
                Some(LAUNCH) => Provenance::Launch,
                _ => Provenance::AnyCall,
            });
        }
        state.with_marks(process, trace, call)
    })
}

/// Takes the trace of the `Err` that `call` has given.
fn take_of(call: u32) -> Option<PartialTrace> {
    if_thin(|thin| thin.with_traces(|traces| traces.take(call)))
        .unwrap_or_else(|| with_running(|state, key| state.take_trace(key, call)))
}

/// Puts away the trace of the `Err` that `call` has given.
fn put(call: u32, trace: PartialTrace) {
    with_unrecorded_thin(|thin| match thin {
        Some(thin) if !trace.is_marked() => thin.with_traces(|it| drop(it.put(call, trace))),
        _ => with_running(|state, key| state.put_trace(key, call, trace)),
    });
}

/// Notes that the pending failure is a cleanup's.
#[cold]
pub(in crate::kernel) fn mark_as_cleanup() {
    let trace = take().unwrap_or_default();
    trace.mark_as_cleanup();
    restore(Some(trace));
}

/// Notes that a launch which the running process polls has ended with a failed cleanup.
#[cold]
pub(crate) fn note_failed_launch() {
    let trace = PartialTrace::default();
    trace.mark_as_cleanup();
    put(LAUNCH, trace);
}

/// Notes that the pending `Err` has become a value, and fails nothing.
#[cold]
pub(in crate::kernel) fn discard() {
    if let Some(trace) = take().filter(PartialTrace::is_marked) {
        with_running(|state, key| state.report_failures(key, trace.take_behind()));
    }
}

/// Notes that the call at `line` has given an `Err`.
#[cold]
pub(crate) fn return_to(line: &'static Line) {
    let trace = take().unwrap_or_default();
    trace.push(line);
    match line.2 {
        PENDING => restore(Some(trace)),
        call => put(call, trace),
    }
}

/// Notes that a panic is unwinding through the call at `line`, whose callee is defined at `site`.
#[cold]
pub(super) fn unwind_to(site: &'static Site, line: &'static Line) {
    let trace = take().unwrap_or_default();
    trace.leave(site, LeftBy::Panic);
    trace.push(line);
    restore(Some(trace));
}

/// Takes the pending trace.
pub(in crate::kernel) fn take() -> Option<PartialTrace> {
    with_pending(Cell::take)
}

/// Makes `trace` the pending one.
pub(crate) fn restore(trace: Option<PartialTrace>) {
    with_pending(|pending| pending.set(trace));
}

fn with_pending<R>(change: impl FnOnce(&Cell<Option<PartialTrace>>) -> R) -> R {
    with_unrecorded_thin(|thin| match thin {
        Some(thin) => change(thin.pending_trace()),
        None => current(|tree| change(&tree.trace)),
    })
}
