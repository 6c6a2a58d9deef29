//! The end of a turn that leaves its process suspended.

use super::{Flags, ProcessKey, State};
use crate::raw::Task;
use crate::record::Cause;
use crate::schedule::turn::{self, Signals};

/// What comes after a suspension.
pub(crate) enum Next {
    Queue,
    Chores,
    /// The process only ceded, and no other is ready.
    Again(Task),
}

impl State {
    /// Takes the short way where there is nothing to tell anyone.
    #[inline(always)]
    pub(crate) fn suspend(&mut self, key: ProcessKey, task: Task) -> Next {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::LATE)
            .union(Flags::QUEUED)
            .union(Flags::STEERED);
        let signals = turn::signals();
        self.note_mark(key);
        let process = &mut self.processes[key];
        if process.flags.intersects(UNUSUAL) || signals.intersects(Signals::RETURNING) {
            self.suspend_in_full(key, task);
            return Next::Chores;
        }
        if !signals.contains(Signals::CEDED) || process.flags.contains(Flags::WAITING) {
            process.put_back(task, signals, Flags::empty());
            self.cedes = 0;
            return Next::Queue;
        }
        let next = if self.queue.try_again() {
            Next::Again(task)
        } else {
            process.put_back(task, signals, Flags::QUEUED);
            self.queue.push(key);
            Next::Queue
        };
        self.count_cede();
        next
    }

    #[inline(always)]
    fn note_mark(&mut self, key: ProcessKey) {
        if let mark @ Some(_) = turn::last_mark() {
            match self.notes.get_mut(key) {
                Some(notes) => notes.mark = mark,
                None => self.notes_of(key).mark = mark,
            }
        }
    }

    #[inline(never)]
    pub(crate) fn suspend_in_full(&mut self, key: ProcessKey, task: Task) {
        let signals = turn::signals();
        self.note_mark(key);
        self.processes[key].put_back(task, signals, Flags::empty());
        if signals.contains(Signals::CEDED) {
            self.wake(key);
        }
        let flags = self.processes[key].flags;
        if flags.contains(Flags::QUEUED) {
            self.count_cede();
        } else {
            self.cedes = 0;
        }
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
        if flags.must_stop() && !flags.intersects(Flags::QUEUED | Flags::WAITING) {
            // It stops at this suspension (rule 9).
            self.queue.give_back(key);
        }
        if flags.contains(Flags::WATCHED) {
            self.watch_suspension(key, flags);
        }
    }
}
