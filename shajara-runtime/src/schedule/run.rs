//! The loop that gives processes their turns.

use std::cell::RefMut;
use std::mem;
use std::task::Context;

use super::Bell;
use super::turn::{Signals, Turn};
use crate::raw::{Step, Task, with_waker};
use crate::sync::Arc;
use crate::tree::{Flags, ProcessKey, State, Tree};

impl State {
    /// Puts a process in the queue, unless it is there, has ended, or waits for a child scope.
    #[inline(always)]
    pub(crate) fn wake(&mut self, key: ProcessKey) {
        let Some(process) = self.processes.get_mut(key) else {
            return;
        };
        let flags = process.flags;
        if !flags.contains(Flags::QUEUED) && process.child.is_none() {
            process.flags |= Flags::QUEUED;
            self.enqueue(key, flags);
        }
    }

    #[inline(always)]
    pub(crate) fn enqueue(&mut self, key: ProcessKey, flags: Flags) {
        if flags.contains(Flags::STEERED) {
            self.enqueue_steered(key);
        } else {
            self.queue.push(key);
        }
    }
}

type Held<'a> = RefMut<'a, State>;

impl Tree {
    /// Gives up to `turns` turns, and says whether there were any to give. It stops early if the
    /// host's budget is spent, and never between a scope's end and its caller's turn.
    pub(crate) fn run(&self, mut turns: u32, spare: &mut Arc<Bell>) -> bool {
        let mut state = self.state.borrow_mut();
        let any = !state.queue.is_empty();
        while (turns > 0 && !state.host_spent) || state.queue.is_returning() {
            turns = turns.saturating_sub(1);
            state = match state.queue.pop_ahead() {
                Some(key) => self.take_turn(state, key, Flags::empty(), spare),
                None => match state.queue.pop() {
                    Some(key) => self.take_turn(state, key, Flags::QUEUED, spare),
                    None => break,
                },
            };
            if !state.chores.is_empty() {
                drop(state);
                self.do_chores();
                state = self.state.borrow_mut();
            }
        }
        any
    }

    /// `dequeued` is `QUEUED` if the process came from the queue, and empty if it went ahead.
    #[inline(always)]
    fn take_turn<'a>(
        &'a self,
        mut state: Held<'a>,
        key: ProcessKey,
        dequeued: Flags,
        spare: &mut Arc<Bell>,
    ) -> Held<'a> {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::REQUEUED)
            .union(Flags::PROXY)
            .union(Flags::BELL)
            .union(Flags::WATCHED);
        let Some(process) = state.processes.get_mut(key) else {
            return state;
        };
        if process.flags.intersects(UNUSUAL) || process.child.is_some() {
            return self.take_unusual_turn(state, key, dequeued, spare);
        }
        let task = process.begin_turn(dequeued);
        drop(state);
        let step = self.resume(key, task, Signals::empty(), spare);
        self.end_turn(key, step, spare)
    }

    #[inline(never)]
    fn take_unusual_turn<'a>(
        &'a self,
        mut state: Held<'a>,
        key: ProcessKey,
        dequeued: Flags,
        spare: &mut Arc<Bell>,
    ) -> Held<'a> {
        let process = &mut state.processes[key];
        let flags = process.flags;
        if flags.contains(Flags::PROXY) {
            drop(state);
            let chosen = self.ask_scheduler(key);
            let state = self.state.borrow_mut();
            // A scheduler's failure may have left chores, which the loop does next.
            return match chosen.filter(|&chosen| state.processes.contains_key(chosen)) {
                Some(chosen) => self.take_unusual_turn(state, chosen, dequeued, spare),
                None => state,
            };
        }
        if flags.contains(Flags::REQUEUED) && !dequeued.is_empty() {
            process.flags -= Flags::REQUEUED;
            return state;
        }
        if process.child.is_some() {
            process.flags -= dequeued;
            return state;
        }
        let task = process.begin_turn(dequeued);
        if flags.contains(Flags::BELL) {
            // The process takes its own bell back, so that its futures see the same waker.
            process.flags -= Flags::BELL;
            let own = state.notes[key].bell.take().expect("the flag says so");
            state.bells.push(mem::replace(spare, own));
        }
        if flags.contains(Flags::WATCHED) {
            state.watch_turn(key, flags);
        }
        drop(state);
        #[cfg(feature = "tracing")]
        let spans = flags
            .contains(Flags::WATCHED)
            .then(|| self.enter_spans(key));
        let mut signals = Signals::empty();
        signals.set(Signals::WATCHED, flags.contains(Flags::WATCHED));
        let step = if !flags.must_stop() {
            self.resume(key, task, signals, spare)
        } else if flags.contains(Flags::GUARDED) && !flags.contains(Flags::FORCED) {
            self.resume(key, task, signals | Signals::HALT, spare)
        } else {
            self.running.set(key);
            Step::Ended(task.stop())
        };
        #[cfg(feature = "tracing")]
        if let Some(spans) = spans {
            self.exit_spans(key, spans);
        }
        self.end_turn(key, step, spare)
    }

    #[inline(always)]
    fn resume(&self, key: ProcessKey, task: Task, signals: Signals, bell: &Arc<Bell>) -> Step {
        self.running.set(key);
        self.bell.set(Arc::as_ptr(bell).addr());
        bell.assign(key);
        Turn::new(signals).make_current();
        match with_waker(bell, |waker| task.resume(&mut Context::from_waker(waker))) {
            Step::Suspended(task) if Turn::current().signals.contains(Signals::UNWIND) => {
                Step::Ended(task.stop())
            }
            step => step,
        }
    }

    #[inline(always)]
    fn end_turn<'a>(&'a self, key: ProcessKey, step: Step, spare: &mut Arc<Bell>) -> Held<'a> {
        let mut state = self.state.borrow_mut();
        if spare.is_kept() {
            state.hand_over_bell(key, spare, &self.inbox);
        }
        match step {
            Step::Suspended(task) => state.suspend(key, task, Turn::current()),
            Step::Ended(ended) => state.end_process(key, ended),
        }
        state
    }
}

impl State {
    /// Leaves the spare bell with the process whose future kept its waker, and finds another.
    #[inline(never)]
    fn hand_over_bell(
        &mut self,
        key: ProcessKey,
        spare: &mut Arc<Bell>,
        inbox: &Arc<super::Inbox>,
    ) {
        let fresh = self.bells.pop().unwrap_or_else(|| Bell::new(inbox));
        self.bells.truncate(16);
        self.notes_of(key).bell = Some(mem::replace(spare, fresh));
        self.processes[key].flags |= Flags::BELL;
        // Out of budget, tokio's futures keep the waker and refuse to work until the tree yields.
        #[cfg(feature = "tokio")]
        {
            self.host_spent = !tokio::task::coop::has_budget_remaining();
        }
    }
}
