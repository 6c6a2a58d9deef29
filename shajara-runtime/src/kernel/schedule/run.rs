//! The loop that gives processes their turns.

use std::num::NonZero;
use std::task::Context;

use super::Bell;
use super::turn::{self, Signals};
use crate::raw::{Ending, Task, with_waker};
use crate::sync::Arc;
use crate::tree::{Flags, Next, ProcessKey, Tree};

impl Tree {
    /// Gives up to `turns` turns, and says whether there were any to give. It stops early if the
    /// host's budget is spent, and never between a scope's end and its caller's turn.
    pub(crate) fn run(&self, turns: u32, spare: &mut Arc<Bell>) -> bool {
        let any = self.update(|state| {
            state.queue.allowance = turns;
            !state.queue.is_empty()
        });
        while let Some(keeper) = lend(spare, |context| self.run_with(spare, context)) {
            self.update(|state| {
                let kept = std::mem::replace(spare, state.spare_bell(&self.inbox));
                state.leave_bell(keeper, kept);
            });
        }
        any
    }

    /// Gives turns until a process keeps the waker that it was lent, and gives that process.
    #[inline(never)]
    fn run_with(&self, spare: &Arc<Bell>, context: &mut Context<'_>) -> Option<ProcessKey> {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::REQUEUED)
            .union(Flags::WAITING)
            .union(Flags::PROXY)
            .union(Flags::BELL)
            .union(Flags::ERROR)
            .union(Flags::UNTIMED)
            .union(Flags::TRACKED)
            .union(Flags::WATCHED);
        let mut state = self.state.borrow_mut();
        'turns: loop {
            let (key, dequeued) = state.queue.pop()?;
            let Some(process) = state.processes.get_mut(key) else {
                continue;
            };
            if process.flags.intersects(UNUSUAL) {
                let special = UNUSUAL | Flags::SUSPENSION | Flags::OWED | Flags::UNSTARTED;
                if process.flags & special == Flags::CANCELED {
                    // Most cancelled processes have only a frame to drop.
                    let task = process.begin_turn(dequeued);
                    self.running.set(key);
                    drop(state);
                    self.end_process(key, task.stop());
                } else {
                    drop(state);
                    self.take_unusual_turn(key, dequeued, context);
                }
            } else {
                let mut task = process.begin_turn(dequeued);
                self.running.set(key);
                loop {
                    drop(state);
                    turn::begin(Signals::empty());
                    task = match task.resume(context) {
                        Ok(task) if !spare.is_kept() && !turn::is_raised(Signals::UNWIND) => task,
                        Ok(task) => break self.end_turn(key, Ok(task)),
                        Err(ending) => break self.end_process(key, ending),
                    };
                    state = self.state.borrow_mut();
                    task = match state.suspend(key, task) {
                        Next::Queue => continue 'turns,
                        Next::Chores => break drop(state),
                        Next::Again(task) => task,
                    };
                }
            }
            if spare.is_kept() {
                return Some(self.running.get());
            }
            state = self.state.borrow_mut();
            if !state.chores.is_empty() {
                drop(state);
                self.do_chores();
                state = self.state.borrow_mut();
            }
        }
    }

    /// `dequeued` is `QUEUED` if the process came from the queue, and empty if it went ahead.
    #[inline(never)]
    fn take_unusual_turn(&self, key: ProcessKey, dequeued: Flags, context: &mut Context<'_>) {
        let mut state = self.state.borrow_mut();
        let Some(process) = state.processes.get_mut(key) else {
            return;
        };
        let flags = process.flags;
        if flags.contains(Flags::PROXY) {
            drop(state);
            if let Some(chosen) = self.ask_scheduler(key) {
                self.take_unusual_turn(chosen, dequeued, context);
            }
            return;
        }
        if flags.contains(Flags::REQUEUED) && !dequeued.is_empty() {
            process.flags -= Flags::REQUEUED;
            return;
        }
        if flags.contains(Flags::WAITING) {
            process.flags -= dequeued;
            return;
        }
        let task = process.begin_turn(dequeued | Flags::BELL);
        if flags.contains(Flags::UNTIMED) {
            state.set_held_timeout(key);
        }
        if flags.contains(Flags::TRACKED) {
            state.end_suspension(key);
        }
        if !flags.intersects(Flags::BELL | Flags::WATCHED) {
            drop(state);
            return self.end_turn(key, self.resume_or_stop(key, task, flags, context));
        }
        let has_bell = flags.contains(Flags::BELL);
        let own = has_bell.then(|| state.notes_of(key).bell.take()).flatten();
        if flags.contains(Flags::WATCHED) {
            state.watch_turn(key, flags);
        }
        drop(state);
        #[cfg(feature = "tracing")]
        let spans = self.enter_spans(key);
        let turn = |context: &mut Context<'_>| {
            // A frame is dropped inside its spans, since it may hold the guard of one.
            let left = unwound(self.resume_or_stop(key, task, flags, context)).map_err(Ending::end);
            #[cfg(feature = "tracing")]
            self.exit_spans(key, spans);
            match left {
                Ok(task) => self.state.borrow_mut().suspend_in_full(key, task),
                Err(ended) => self.remove_process(key, ended),
            }
        };
        let Some(own) = own else {
            return turn(context);
        };
        // Its futures have kept its waker, so they are shown the same one.
        lend(&own, turn);
        self.state.borrow_mut().leave_bell(key, own);
    }

    #[inline(always)]
    fn resume_or_stop(
        &self,
        key: ProcessKey,
        task: Task,
        flags: Flags,
        context: &mut Context<'_>,
    ) -> Result<Task, Ending> {
        let mut signals = Signals::empty();
        signals.set(Signals::WATCHED, flags.contains(Flags::WATCHED));
        signals.set(Signals::ERROR, flags.contains(Flags::ERROR));
        signals.set(Signals::HALT, flags.must_stop());
        self.running.set(key);
        if !flags.must_stop() || flags & (Flags::GUARDED | Flags::FORCED) == Flags::GUARDED {
            turn::begin(signals);
            return task.resume(context);
        }
        if flags & (Flags::UNSTARTED | Flags::FORCED) == Flags::UNSTARTED
            && task.has_opening_defers()
        {
            turn::begin((signals - Signals::HALT) | Signals::UNSTARTED);
            return task.resume(context);
        }
        Err(task.stop())
    }

    #[inline(never)]
    fn end_turn(&self, key: ProcessKey, resumed: Result<Task, Ending>) {
        match unwound(resumed) {
            Ok(task) => self.state.borrow_mut().suspend_in_full(key, task),
            Err(ending) => self.end_process(key, ending),
        }
    }

    #[inline(always)]
    fn end_process(&self, key: ProcessKey, ending: Ending) {
        self.remove_process(key, ending.end());
    }
}

/// Stops a frame that is pending only because it has unwound as far as it can by itself.
#[inline(always)]
fn unwound(resumed: Result<Task, Ending>) -> Result<Task, Ending> {
    match resumed {
        Ok(task) if turn::is_raised(Signals::UNWIND) => Err(task.stop()),
        resumed => resumed,
    }
}

/// Makes `bell` that of the running process, for the turns that `run` gives.
#[inline(always)]
fn lend<R>(bell: &Arc<Bell>, run: impl FnOnce(&mut Context<'_>) -> R) -> R {
    let outer = turn::replace_bell(NonZero::new(Arc::as_ptr(bell).addr()));
    let result = with_waker(bell, |waker| run(&mut Context::from_waker(waker)));
    turn::replace_bell(outer);
    result
}
