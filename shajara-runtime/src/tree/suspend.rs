//! The end of a turn that leaves its process suspended.

use super::{Flags, ProcessKey, State};
use crate::raw::Task;
use crate::record::Cause;
use crate::schedule::turn::{self, Signals};

impl State {
    /// Says whether there may be chores.
    #[inline(always)]
    pub(crate) fn suspend(&mut self, key: ProcessKey, task: Task) -> bool {
        const UNUSUAL: Flags = Flags::CANCELED.union(Flags::LATE).union(Flags::WATCHED);
        let (signals, mark) = (turn::signals(), turn::last_mark());
        let process = &mut self.processes[key];
        // The place is empty. Forgetting spares the test of that.
        std::mem::forget(process.task.replace(task));
        let mut flags =
            process.flags | (Flags::from_bits_retain(signals.bits()) & Flags::SUSPENSION);
        if signals.contains(Signals::CEDED)
            && !flags.contains(Flags::QUEUED)
            && process.child.is_none()
        {
            flags |= Flags::QUEUED;
            process.flags = flags;
            self.enqueue(key, flags);
            self.cedes += 1;
        } else {
            process.flags = flags;
            self.cedes = 0;
        }
        if mark.is_some() {
            match self.notes.get_mut(key) {
                Some(notes) => notes.mark = mark,
                None => self.notes_of(key).mark = mark,
            }
        }
        let unusual = flags.intersects(UNUSUAL) || signals.intersects(Signals::RETURNING);
        if unusual {
            self.suspend_unusually(key, flags, signals);
        }
        unusual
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
