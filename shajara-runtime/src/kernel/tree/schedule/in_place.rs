//! Polls a process in the middle of another's poll, as a reader polls its flow and a coordinator a new
//! item (rule 4).

use super::run::lend;
use super::{PollFlags, poll_flags, unwound};
use crate::kernel::task::{ProcessKey, as_caller};
use crate::kernel::tree::running::RunningProcess;
use crate::kernel::tree::{Flags, OnCede, ProcessNode, State, Tree};

impl Tree {
    /// Gives a new process its first poll, and then polls whatever that leaves to run next. Returns false if
    /// the process has to take its turn in the queue.
    #[inline(always)]
    pub(in crate::kernel::tree) fn try_poll_in_place(&self, key: ProcessKey) -> bool {
        let mut state = self.state.borrow_mut();
        if !self.has_time_in_place(&mut state) {
            return false;
        }
        let Some(process) = state.process_for(self.running.get(), key) else {
            return false;
        };
        let task = process.begin_poll(Flags::empty());
        let waker = state.spare_waker(&self.handle);
        waker.assign(key);
        drop(state);
        self.in_place(key, PollFlags::empty(), || {
            match lend(&waker, |it| unwound(task.resume(it, &RunningProcess))) {
                Ok(task) => _ = self.state.borrow_mut().suspend(key, task, OnCede::Queue),
                Err(stopped) => self.end_process(key, stopped),
            }
            self.state.borrow_mut().leave_waker(key, waker);
            self.run_ahead();
        });
        true
    }

    /// Counts a poll in place, and returns whether the tick has room for it.
    #[inline(always)]
    pub(in crate::kernel::tree) fn has_time_in_place(&self, state: &mut State) -> bool {
        state.may_run_ahead
            && poll_flags::may_poll_in_place()
            && !self.is_interrupted()
            && state.queue.try_step_in_place()
    }

    /// Makes `key` the running process during `poll`, which begins with `flags`.
    #[inline(always)]
    pub(in crate::kernel::tree) fn in_place(
        &self,
        key: ProcessKey,
        flags: PollFlags,
        poll: impl FnOnce(),
    ) {
        let (caller, outer) = (self.running.replace(key), poll_flags::begin_in_place(flags));
        as_caller(caller, poll);
        poll_flags::end_in_place(outer);
        self.running.set(caller);
    }

    /// Polls the processes that run ahead of the queue, as the entry of a new scope does (rule 5).
    #[inline(always)]
    pub(in crate::kernel::tree) fn run_ahead(&self) {
        if self.state.borrow().has_work_ahead() {
            self.run_all_ahead();
        }
    }

    #[inline(never)]
    fn run_all_ahead(&self) {
        self.run_deferred();
        while let Some(key) = self.update(State::take_ahead) {
            let waker = self.state.borrow_mut().spare_waker(&self.handle);
            waker.assign(key);
            lend(&waker, |context| {
                self.poll_general(key, Flags::empty(), context)
            });
            self.update(|state| state.leave_waker(key, waker));
        }
    }
}

impl State {
    /// Whether a poll has left a process to run next, or a deferred action.
    #[inline(always)]
    pub(in crate::kernel::tree) fn has_work_ahead(&self) -> bool {
        self.queue.has_ahead() || !self.deferred.is_empty()
    }

    /// The process `key`, if it is suspended and `caller` may poll it in place.
    #[inline(always)]
    pub(in crate::kernel::tree) fn process_for(
        &mut self,
        caller: ProcessKey,
        key: ProcessKey,
    ) -> Option<&mut ProcessNode> {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::WAITING)
            .union(Flags::CHILD_ERROR)
            .union(Flags::HAS_SUSPENSION)
            .union(Flags::OBSERVED)
            .union(Flags::CUSTOM_SCHEDULED);
        // A caller that is cancelled must suspend, so that it stops before it takes anything.
        if self.processes.get(caller)?.flags.contains(Flags::CANCELED) {
            return None;
        }
        let process = self.processes.get_mut(key)?;
        (process.task.is_some() && !process.flags.intersects(UNUSUAL)).then_some(process)
    }

    /// Takes the process that runs ahead of the queue. If the tick has no poll left for that, it runs first
    /// in the next.
    fn take_ahead(&mut self) -> Option<ProcessKey> {
        if !self.queue.has_ahead() {
            return None;
        }
        let next = self.queue.pop().map(|(key, _)| key);
        if let Some(entry) = self.queue.take_ahead() {
            self.schedule_first(entry);
        }
        next
    }
}
