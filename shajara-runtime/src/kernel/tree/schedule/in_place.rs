//! Polls a process in the middle of another's poll, as a reader polls its flow and a coordinator a new
//! item (rule 4).

use std::task::Context;

use super::run::lend;
use super::{PollFlags, WakerState, poll_flags, unwound};
use crate::base::sync::Arc;
use crate::kernel::task::{ProcessKey, Task, as_caller};
use crate::kernel::tree::running::RunningProcess;
use crate::kernel::tree::{Flags, Next, OnCede, State, Tree};

/// A process whose frame has been taken out for a poll in place.
#[must_use]
pub(in crate::kernel::tree) struct InPlace<'a> {
    tree: &'a Tree,
    key: ProcessKey,
    task: Task,
    waker: Arc<WakerState>,
}

impl Tree {
    /// Begins the poll of a suspended process, unless that has to take its turn in the queue.
    #[inline(always)]
    pub(in crate::kernel::tree) fn take_in_place(&self, key: ProcessKey) -> Option<InPlace<'_>> {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::WAITING)
            .union(Flags::CHILD_ERROR)
            .union(Flags::HAS_SUSPENSION)
            .union(Flags::OBSERVED)
            .union(Flags::CUSTOM_SCHEDULED);
        let mut state = self.state.borrow_mut();
        // A caller that is cancelled must suspend, so that it stops before it takes anything.
        let caller = state.processes.get(self.running.get())?;
        if caller.flags.contains(Flags::CANCELED) || !self.has_time_in_place(&mut state) {
            return None;
        }
        let process = state.processes.get_mut(key)?;
        if process.task.is_none() || process.flags.intersects(UNUSUAL) {
            return None;
        }
        let has_waker = process.flags.contains(Flags::HAS_WAKER);
        let task = process.begin_poll(Flags::HAS_WAKER);
        let own = has_waker.then(|| state.take_waker(key)).flatten();
        let waker = own.unwrap_or_else(|| state.spare_waker(&self.handle));
        waker.assign(key);
        let tree = self;
        Some(InPlace {
            tree,
            key,
            task,
            waker,
        })
    }

    #[inline(always)]
    fn has_time_in_place(&self, state: &mut State) -> bool {
        state.may_run_ahead
            && poll_flags::may_poll_in_place()
            && !self.is_interrupted()
            && state.queue.try_step_in_place()
    }

    #[inline(always)]
    fn resume_while(
        &self,
        mut task: Task,
        context: &mut Context<'_>,
        is_wanted: impl Fn() -> bool,
    ) {
        let key = self.running.get();
        loop {
            let suspended = match unwound(task.resume(context, &RunningProcess)) {
                Ok(task) => task,
                stopped => return self.end_poll(key, stopped),
            };
            let on_cede = if is_wanted() && !self.has_new_os_signals() {
                OnCede::PollAgain
            } else {
                OnCede::Queue
            };
            let Next::Again(again) = self.state.borrow_mut().suspend(key, suspended, on_cede)
            else {
                return;
            };
            task = again;
            poll_flags::begin(PollFlags::empty());
        }
    }

    /// Polls the processes that run ahead of the queue, as the entry of a new scope does (rule 5).
    #[inline(never)]
    fn run_ahead(&self) {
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

impl InPlace<'_> {
    /// Polls the process with `flags`, and then whatever that leaves to run next. If the process only cedes, and no
    /// other is ready, it is polled again while `is_wanted`.
    #[inline(always)]
    pub(in crate::kernel::tree) fn run(self, flags: PollFlags, is_wanted: impl Fn() -> bool) {
        let Self {
            tree,
            key,
            task,
            waker,
        } = self;
        let (caller, outer) = (tree.running.replace(key), poll_flags::begin_in_place(flags));
        as_caller(caller, || {
            lend(&waker, |context| {
                tree.resume_while(task, context, is_wanted)
            });
            let mut state = tree.state.borrow_mut();
            state.leave_waker(key, waker);
            if state.queue.has_ahead() || !state.deferred.is_empty() {
                drop(state);
                tree.run_ahead();
            }
        });
        poll_flags::end_in_place(outer);
        tree.running.set(caller);
    }
}
