//! The trails of the `Err`s that calls have given to a process, until it passes them on or handles
//! them. `kernel::trail` explains trails and their marks.

use super::State;
use super::deferred::DeferredAction;
use super::flags::Flags;
use crate::error::{NodeItem, RawFailure, StopReason, Trail};
use crate::kernel::task::ProcessKey;

impl State {
    pub(crate) fn put_trail(&mut self, process: ProcessKey, call: u32, trail: Trail) {
        if let Some(handled) = self.take_trail(process, call) {
            self.report_failures(process, handled.take_behind());
        }
        if trail.is_marked() {
            self.processes[process].flags |= Flags::MARKED_TRAIL;
        }
        self.side_entry(process).cold().trails.push((call, trail));
    }

    pub(crate) fn take_trail(&mut self, process: ProcessKey, call: u32) -> Option<Trail> {
        let trails = &self.cold_of(process)?.trails;
        let index = trails.iter().position(|it| it.0 == call)?;
        Some(self.side_entry(process).cold().trails.remove(index).1)
    }

    /// Gives `trail` the marks of one call's `Err`, or of them all, unless the process has gone back
    /// to its work since.
    pub(crate) fn with_marks(&self, process: ProcessKey, trail: Trail, call: Option<u32>) -> Trail {
        if self.processes[process].flags.contains(Flags::MARKED_TRAIL) {
            for (key, other) in self.trails(process) {
                if call.is_none_or(|call| call == *key) {
                    trail.inherit_marks(other);
                }
            }
        }
        trail
    }

    /// Notes that the process has handled the `Err`s of its calls, and reports what was behind them.
    pub(super) fn settle_trails(&mut self, process: ProcessKey) {
        self.processes[process].flags -= Flags::MARKED_TRAIL;
        let trails = self.trails(process).iter();
        self.report_failures(process, trails.flat_map(|it| it.1.take_behind()).collect());
    }

    fn trails(&self, process: ProcessKey) -> &[(u32, Trail)] {
        self.cold_of(process).map_or(&[], |cold| &cold.trails)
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
