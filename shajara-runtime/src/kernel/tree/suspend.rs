//! What the tree does when a poll leaves its process suspended.

use std::ptr;

use super::State;
use super::flags::Flags;
use super::process::ProcessNode;
use super::schedule::{PollFlags, poll_flags};
use crate::base::label::Site;
use crate::base::sync::{Arc, AtomicBool, Ordering::*, Weak};
use crate::kernel::task::{ProcessKey, Task};
use crate::kernel::tree::with_promoted_tree;

/// What the run loop does after a suspension.
pub(crate) enum Next {
    Queue,
    DeferredActions,
    /// The process only ceded, and no other is ready.
    Again(Task),
}

/// What becomes of a process that has only ceded, when no other is ready.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnCede {
    PollAgain,
    Queue,
}

impl State {
    /// Stores a suspended frame. A process with no unusual flag takes a fast path, and any other
    /// goes through `act_on`. The result is `Again` only under `OnCede::PollAgain`.
    #[inline(always)]
    pub(crate) fn suspend(&mut self, key: ProcessKey, task: Task, on_cede: OnCede) -> Next {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::MARKED_TRACE)
            .union(Flags::HAS_SUSPENSION)
            .union(Flags::QUEUED)
            .union(Flags::OBSERVED)
            .union(Flags::CUSTOM_SCHEDULED);
        let (raised, gained) = self.note_poll(key);
        let usual = |process: &&mut ProcessNode| {
            !process.flags.intersects(UNUSUAL) && !raised.contains(PollFlags::RETURNING)
        };
        let Some(process) = self.processes.get_mut(key).filter(usual) else {
            self.act_on(key, task, raised, gained);
            return Next::DeferredActions;
        };
        if raised.contains(PollFlags::CEDED) && !process.flags.contains(Flags::WAITING) {
            if on_cede == OnCede::PollAgain && self.queue.try_again() {
                process.flags |= gained;
                return Next::Again(task);
            }
            process.put_back(task, raised, gained | Flags::QUEUED);
            self.queue.push(key);
        } else {
            process.put_back(task, raised, gained);
            self.cedes = None;
        }
        Next::Queue
    }

    pub(crate) fn suspend_in_full(&mut self, key: ProcessKey, task: Task) {
        let (raised, gained) = self.note_poll(key);
        self.act_on(key, task, raised, gained);
    }

    /// Saves where the process waits. Returns the flags that its poll has raised, and those that it gains.
    #[inline(always)]
    fn note_poll(&mut self, key: ProcessKey) -> (PollFlags, Flags) {
        let (raised, mark) = (poll_flags::of_suspension(), poll_flags::last_mark());
        let mut gained = self.note_wait(key, mark);
        // tokio signals an exhausted budget by waking the task and returning `Pending`, so
        // check its budget.
        if !gained.is_empty() && raised.contains(PollFlags::CEDED) {
            self.check_executor_budget();
        }
        let waits = || {
            !raised.contains(PollFlags::CEDED) || self.processes[key].flags.contains(Flags::WAITING)
        };
        if poll_flags::has_calls() && waits() {
            gained |= Flags::HAS_CALLS;
            poll_flags::copy_calls(self.calls.entry(key));
        }
        (raised, gained)
    }

    /// Saves the site and the time of a wait. Returns the flags that the process gains.
    #[inline(always)]
    pub(super) fn note_wait(&mut self, key: ProcessKey, mark: Option<&'static Site>) -> Flags {
        // On the virtual clock, the search for a stall needs to know of every step.
        if mark.is_none() && !self.clock.is_virtual() {
            return Flags::empty();
        }
        let now = self.stamp();
        let entry = self.side_table.entry(key);
        (entry.mark, entry.since) = (mark.or(entry.mark), now);
        self.note_step(key);
        Flags::HAS_SIDE_ENTRY
    }

    /// Notes, for the search for a stall, that the process has been polled.
    #[inline(always)]
    pub(super) fn note_step(&mut self, key: ProcessKey) {
        if self.clock.is_virtual() {
            self.has_progressed |= !self.is_in_daemon(key);
        }
    }

    #[inline(never)]
    fn act_on(&mut self, key: ProcessKey, task: Task, raised: PollFlags, gained: Flags) {
        self.processes[key].put_back(task, raised, gained);
        if raised.contains(PollFlags::RETURNING) {
            self.give_scope(key);
        }
        if raised.contains(PollFlags::CEDED) {
            self.schedule_last(key);
        }
        let flags = self.processes[key].flags;
        self.cedes.take_if(|_| !flags.contains(Flags::QUEUED));
        if flags.contains(Flags::MARKED_TRACE) && !flags.contains(Flags::CLEANING) {
            self.settle_traces(key);
        }
        if flags.contains(Flags::HAS_SUSPENSION)
            && !flags.must_stop()
            && !flags.contains(Flags::WAITING)
            && let Some((current, mark)) = &self.side_entry(key).cold().suspension
        {
            current.store(is_last_mark(*mark), Release);
        }
        if raised.contains(PollFlags::RETURNING) && flags.contains(Flags::ENTRY | Flags::WORKING) {
            self.finish_work(key);
        }
        if flags.must_stop()
            && !flags.intersects(Flags::QUEUED | Flags::WAITING)
            && !self.queue.is_next(key)
        {
            // The process stops at this suspension (rule 9).
            self.queue.run_next(key);
        }
        if flags.contains(Flags::OBSERVED) {
            self.observe_suspension(key, flags);
            self.interrupt_if_due(key);
        }
    }
}

/// Tells, on any thread, whether a process is suspended at the wait where this was made.
///
/// A `Stream` is not told when its caller stops waiting, so a channel asks this instead.
#[derive(Default)]
pub(crate) struct Suspension(Weak<AtomicBool>);

impl Suspension {
    /// Makes one for the wait that the running process is in. Outside a process, it is never
    /// current.
    pub(crate) fn next() -> Self {
        with_promoted_tree(|tree| {
            let Some(tree) = tree.filter(|_| poll_flags::is_under_way()) else {
                return Self::default();
            };
            let (mut state, key) = (tree.state.borrow_mut(), tree.running.get());
            let Some(process) = state.processes.get_mut(key) else {
                return Self::default();
            };
            process.flags |= Flags::HAS_SUSPENSION;
            state.promote_emitters();
            let slot = &mut state.side_entry(key).cold().suspension;
            slot.take_if(|(_, mark)| !is_last_mark(*mark));
            let (current, _) =
                slot.get_or_insert_with(|| (Arc::default(), poll_flags::last_mark()));
            Self(Arc::downgrade(current))
        })
    }

    pub(crate) fn is_current(&self) -> bool {
        self.0
            .upgrade()
            .is_some_and(|current| current.load(Acquire))
    }
}

fn is_last_mark(mark: Option<&'static Site>) -> bool {
    mark.map(ptr::from_ref) == poll_flags::last_mark().map(ptr::from_ref)
}

impl State {
    /// Ends the process's [`Suspension`], at the start of its poll.
    pub(crate) fn end_suspension(&mut self, key: ProcessKey) {
        self.processes[key].flags -= Flags::HAS_SUSPENSION;
        self.side_entry(key).cold().suspension = None;
    }
}
