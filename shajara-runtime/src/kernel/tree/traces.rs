//! The traces of the `Err`s that calls have given to a process, until it passes them on or handles
//! them. `kernel::trace` explains traces and their marks.

use super::State;
use super::deferred::DeferredAction;
use super::flags::Flags;
use crate::error::{NodeItem, PartialTrace, RawFailure, StopReason};
use crate::kernel::task::ProcessKey;

/// Each trace with the key of its call.
#[derive(Default)]
pub(crate) struct CallTraces(Vec<(u32, PartialTrace)>);

impl CallTraces {
    /// Returns the trace of the call's last `Err`, which has been handled.
    pub(super) fn put(&mut self, call: u32, trace: PartialTrace) -> Option<PartialTrace> {
        let handled = self.take(call);
        self.0.push((call, trace));
        handled
    }

    pub(super) fn take(&mut self, call: u32) -> Option<PartialTrace> {
        let index = self.0.iter().position(|it| it.0 == call)?;
        Some(self.0.remove(index).1)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}

impl State {
    pub(crate) fn put_trace(&mut self, process: ProcessKey, call: u32, trace: PartialTrace) {
        if trace.is_marked() {
            self.processes[process].flags |= Flags::MARKED_TRACE;
            self.promote_emitters();
        }
        if let Some(handled) = self.side_entry(process).cold().traces.put(call, trace) {
            self.report_failures(process, handled.take_behind());
        }
    }

    pub(crate) fn take_trace(&mut self, process: ProcessKey, call: u32) -> Option<PartialTrace> {
        self.cold_of(process)?;
        self.side_entry(process).cold().traces.take(call)
    }

    /// Gives `trace` the marks of one call's `Err`, or of them all, unless the process has gone back
    /// to its work since.
    pub(crate) fn with_marks(
        &self,
        process: ProcessKey,
        trace: PartialTrace,
        call: Option<u32>,
    ) -> PartialTrace {
        if self.processes[process].flags.contains(Flags::MARKED_TRACE) {
            for (key, other) in self.traces(process) {
                if call.is_none_or(|call| call == *key) {
                    trace.inherit_marks(other);
                }
            }
        }
        trace
    }

    /// Notes that the process has handled the `Err`s of its calls, and reports what was behind them.
    pub(super) fn settle_traces(&mut self, process: ProcessKey) {
        self.processes[process].flags -= Flags::MARKED_TRACE;
        let traces = self.traces(process).iter();
        self.report_failures(process, traces.flat_map(|it| it.1.take_behind()).collect());
    }

    fn traces(&self, process: ProcessKey) -> &[(u32, PartialTrace)] {
        self.cold_of(process).map_or(&[], |cold| &cold.traces.0)
    }

    /// Sends failures of the process to the hook.
    pub(crate) fn report_failures(&mut self, key: ProcessKey, failures: Vec<RawFailure>) {
        if failures.is_empty() {
            return;
        }
        let process = self.label_of(key);
        let items = failures.into_iter().map(|failure| NodeItem {
            process: process.clone(),
            failure,
        });
        let error = self.error_of(self.scope_of(key), StopReason::Failed, items.collect());
        self.deferred.push(DeferredAction::Report(error));
    }
}
