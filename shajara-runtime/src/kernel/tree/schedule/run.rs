//! The loop that polls ready processes.

use std::num::NonZero;
use std::task::Context;

use super::poll_flags;
use super::poll_flags::PollFlags;
use super::waker::WakerState;
use crate::base::sync::Arc;
use crate::kernel::task::{ProcessKey, StoppedTask, Task, with_waker};
use crate::kernel::tree::running::RunningProcess;
use crate::kernel::tree::{Flags, Next, OnCede, Tree};

impl Tree {
    /// Makes up to `polls` polls, and returns whether any process was ready. Stops early if the
    /// executor's budget is spent, but never between a scope's end and the poll of its caller.
    pub(crate) fn run(&self, polls: u32, spare: &mut Arc<WakerState>) -> bool {
        let any = self.update(|state| {
            state.queue.allow(polls);
            state.repolled.clear();
            let any = !state.queue.is_empty();
            state.steps += u64::from(any);
            any
        });
        while let Some(anchor) = lend(spare, |context| self.run_with(spare, context)) {
            self.leave_spare_waker(anchor, spare);
        }
        self.state.borrow_mut().promote_emitters();
        any
    }

    /// Leaves the `spare` waker with the process that it was last used for, if a future has kept it.
    fn leave_spare_waker(&self, key: ProcessKey, spare: &mut Arc<WakerState>) {
        if spare.is_kept() {
            self.update(|state| {
                let kept = std::mem::replace(spare, state.spare_waker(&self.handle));
                state.leave_waker(key, kept);
            });
        }
    }

    /// Polls processes with the `spare` waker until one of them keeps a clone of it, and returns
    /// that process. Processes with no unusual flag take a fast path, and the others go through
    /// `poll_general`.
    #[inline(never)]
    fn run_with(&self, spare: &Arc<WakerState>, context: &mut Context<'_>) -> Option<ProcessKey> {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::REQUEUED)
            .union(Flags::WAITING)
            .union(Flags::FRAMELESS)
            .union(Flags::HAS_WAKER)
            .union(Flags::CHILD_ERROR)
            .union(Flags::TIMEOUT_HELD)
            .union(Flags::HAS_SUSPENSION)
            .union(Flags::OBSERVED);
        let mut state = self.state.borrow_mut();
        'polls: loop {
            if self.has_new_os_signals() {
                drop(state);
                self.check_os_signals();
                state = self.state.borrow_mut();
            }
            let (key, dequeued) = state.queue.pop()?;
            spare.assign(key);
            match state.processes.get_mut(key).filter(|it| it.task.is_some()) {
                Some(process) if !process.flags.intersects(UNUSUAL) => {
                    let mut task = process.begin_poll(dequeued);
                    self.running.set(key);
                    loop {
                        drop(state);
                        poll_flags::begin(PollFlags::empty());
                        task = match task.resume(context, &RunningProcess) {
                            Ok(task)
                                if !spare.is_kept()
                                    && !poll_flags::is_raised(PollFlags::UNWIND) =>
                            {
                                task
                            }
                            Ok(task) => break self.end_poll(key, Ok(task)),
                            Err(stopped) => break self.end_process(key, stopped),
                        };
                        state = self.state.borrow_mut();
                        let on_cede = if self.has_new_os_signals() {
                            OnCede::Queue
                        } else {
                            OnCede::PollAgain
                        };
                        task = match state.suspend(key, task, on_cede) {
                            Next::Queue => continue 'polls,
                            Next::DeferredActions => break drop(state),
                            Next::Again(task) => task,
                        };
                    }
                }
                // Most processes that wait on a foreign future need only their own waker.
                Some(process) if process.flags & UNUSUAL == Flags::HAS_WAKER => {
                    let task = process.begin_poll(dequeued | Flags::HAS_WAKER);
                    let own = state.take_waker(key);
                    self.running.set(key);
                    drop(state);
                    self.poll_with_own_waker(key, task, own.expect("it has a waker"));
                }
                _ => {
                    drop(state);
                    self.poll_general(key, dequeued, context);
                }
            }
            if spare.is_kept() {
                return Some(self.running.get());
            }
            state = self.state.borrow_mut();
            if !state.deferred.is_empty() {
                drop(state);
                self.run_deferred();
                state = self.state.borrow_mut();
            }
        }
    }

    #[inline(never)]
    fn poll_with_own_waker(&self, key: ProcessKey, task: Task, own: Arc<WakerState>) {
        poll_flags::begin(PollFlags::empty());
        lend(&own, |context| {
            match unwound(task.resume(context, &RunningProcess)) {
                Ok(task) => _ = self.state.borrow_mut().suspend(key, task, OnCede::Queue),
                Err(stopped) => self.end_process(key, stopped),
            }
        });
        self.state.borrow_mut().leave_waker(key, own);
    }

    /// Polls any process, whatever its flags. `dequeued` is `QUEUED` if the process came from the
    /// queue, and empty if it went ahead.
    #[inline(never)]
    pub(super) fn poll_general(&self, key: ProcessKey, dequeued: Flags, context: &mut Context<'_>) {
        let mut state = self.state.borrow_mut();
        state.promote_emitters();
        let Some(process) = state.processes.get_mut(key) else {
            return;
        };
        let flags = process.flags;
        if flags == Flags::FRAMELESS {
            drop(state);
            if let Some(chosen) = self.ask_scheduler(key) {
                self.poll_general(chosen, dequeued, context);
            }
            return;
        }
        if flags.contains(Flags::REQUEUED) && !dequeued.is_empty() {
            process.flags -= Flags::REQUEUED;
            return;
        }
        if flags.contains(Flags::WAITING) {
            process.flags -= dequeued | Flags::WOKEN;
            return;
        }
        let task = process.begin_poll(dequeued | Flags::HAS_WAKER);
        if flags.contains(Flags::TIMEOUT_HELD) {
            state.set_held_timeout(key);
        }
        if flags.contains(Flags::HAS_SUSPENSION) {
            state.end_suspension(key);
        }
        if !flags.intersects(Flags::HAS_WAKER | Flags::OBSERVED) {
            drop(state);
            return self.end_poll(key, self.resume_or_stop(key, task, flags, context));
        }
        let has_waker = flags.contains(Flags::HAS_WAKER);
        let own = has_waker.then(|| state.take_waker(key)).flatten();
        drop(state);
        let poll = |context: &mut Context<'_>| {
            // A frame is dropped between the observers' hooks, since it may hold the guard of a span.
            let poll = || {
                let resumed = unwound(self.resume_or_stop(key, task, flags, context));
                resumed.or_else(|stopped| self.end_task(key, stopped))
            };
            let left = if flags.contains(Flags::OBSERVED) {
                self.observe_poll(key, flags, poll)
            } else {
                poll()
            };
            match left {
                Ok(task) => self.state.borrow_mut().suspend_in_full(key, task),
                Err(ended) => self.remove_process(key, ended),
            }
        };
        let Some(own) = own else {
            return poll(context);
        };
        // The process's futures have kept its waker, so it is polled with the same one.
        lend(&own, poll);
        self.state.borrow_mut().leave_waker(key, own);
    }

    #[inline(always)]
    fn resume_or_stop(
        &self,
        key: ProcessKey,
        task: Task,
        flags: Flags,
        context: &mut Context<'_>,
    ) -> Result<Task, StoppedTask> {
        let mut raised = PollFlags::empty();
        raised.set(PollFlags::OBSERVED, flags.contains(Flags::OBSERVED));
        raised.set(PollFlags::CHILD_ERROR, flags.contains(Flags::CHILD_ERROR));
        raised.set(PollFlags::HALT, flags.must_stop());
        self.running.set(key);
        if flags & (Flags::UNSTARTED | Flags::FORCED) == Flags::UNSTARTED
            && flags.must_stop()
            && task.may_defer()
        {
            raised = (raised - PollFlags::HALT) | PollFlags::UNSTARTED;
        } else if flags.must_stop() && flags & (Flags::GUARDED | Flags::FORCED) != Flags::GUARDED {
            return Err(task.stop());
        }
        poll_flags::begin(raised);
        let resumed = task.resume(context, &RunningProcess);
        // A frame that is dropped without a poll must not find it raised.
        poll_flags::lower(PollFlags::UNSTARTED);
        resumed
    }

    #[inline(never)]
    pub(in crate::kernel) fn end_poll(&self, key: ProcessKey, resumed: Result<Task, StoppedTask>) {
        match unwound(resumed) {
            Ok(task) => self.state.borrow_mut().suspend_in_full(key, task),
            Err(stopped) => self.end_process(key, stopped),
        }
    }

    #[inline(always)]
    pub(super) fn end_process(&self, key: ProcessKey, stopped: StoppedTask) {
        match self.end_task(key, stopped) {
            Ok(stand_in) => self.state.borrow_mut().suspend_in_full(key, stand_in),
            Err(ended) => self.remove_process(key, ended),
        }
    }
}

/// Stops a frame that is pending only because it has unwound as far as it can by itself.
#[inline(always)]
pub(in crate::kernel) fn unwound(resumed: Result<Task, StoppedTask>) -> Result<Task, StoppedTask> {
    match resumed {
        Ok(task) if poll_flags::is_raised(PollFlags::UNWIND) => Err(task.stop()),
        resumed => resumed,
    }
}

/// Makes `waker` the running process's own for the duration of `run`.
#[inline(always)]
pub(super) fn lend<R>(waker: &Arc<WakerState>, run: impl FnOnce(&mut Context<'_>) -> R) -> R {
    let outer = poll_flags::replace_waker(NonZero::new(Arc::as_ptr(waker).addr()));
    let result = with_waker(waker, |waker| run(&mut Context::from_waker(waker)));
    poll_flags::replace_waker(outer);
    result
}
