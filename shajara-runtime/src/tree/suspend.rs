//! The end of a turn that leaves its process suspended.

use super::{Flags, ProcessKey, State};
use crate::raw::Task;
use crate::record::Cause;
use crate::schedule::turn::{Signals, Turn};

impl State {
    #[inline(always)]
    pub(crate) fn suspend(&mut self, key: ProcessKey, task: Task, turn: Turn) {
        const UNUSUAL: Flags = Flags::CANCELED.union(Flags::LATE).union(Flags::WATCHED);
        let process = &mut self.processes[key];
        process.task = Some(task);
        process.flags |= Flags::from_bits_retain(turn.signals.bits()) & Flags::SUSPENSION;
        let flags = process.flags;
        self.cedes = if flags.contains(Flags::QUEUED) {
            self.cedes + 1
        } else {
            0
        };
        if turn.mark.is_some() {
            self.notes_of(key).mark = turn.mark;
        }
        if flags.intersects(UNUSUAL) || turn.signals.intersects(Signals::RETURNING) {
            self.suspend_unusually(key, flags, turn.signals);
        }
    }

    #[inline(never)]
    fn suspend_unusually(&mut self, key: ProcessKey, flags: Flags, signals: Signals) {
        if flags.contains(Flags::LATE) && !flags.contains(Flags::CLEANING) {
            // The process has gone back to its work, so the `Err` was handled.
            self.report_late(key);
        }
        if signals.contains(Signals::VALUED) && flags.contains(Flags::ENTRY | Flags::WORKING) {
            self.processes[key].flags -= Flags::WORKING;
            self.stop_working(self.processes[key].scope);
        }
        if signals.contains(Signals::FAILING) {
            // The failure comes after the cleanup, which may be waiting for the scope's signal.
            self.begin_closing(self.home(key), Cause::Failure);
        }
        let idle = !flags.contains(Flags::QUEUED) && self.processes[key].child.is_none();
        if flags.must_stop() && idle {
            // It stops at this suspension (rule 9).
            self.queue.give_back(key);
        }
        if flags.contains(Flags::WATCHED) {
            self.watch_suspension(key, flags);
        }
    }
}
