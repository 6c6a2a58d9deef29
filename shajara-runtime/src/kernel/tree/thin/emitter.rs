//! Polls a flow that is in the tree, and only computes and emits, as a thin frame of its reader (rule 4).
//!
//! The emitter is a process. But once it has given an item to a reader that polled it in place, its frame
//! stays out of its slot, and the tree is not told of its suspensions. So the next item costs no lookup.
//!
//! It is *promoted*, which stores the frame and its last suspension, when it waits for anything else, and at
//! the end of each tick. So is every thin emitter, before the tree cancels or describes any process, or
//! polls one of them from the queue.

use std::mem;
use std::task::{Context, Waker};

use slotmap::Key;

use super::waker::lend_in_place;
use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::kernel::task::{ProcessKey, StoppedTask, Task, WakeInPlace};
use crate::kernel::tree::running::RunningProcess;
use crate::kernel::tree::schedule::{
    PollFlags, TreeHandle, WakerState, if_current, poll_flags, unwound,
};
use crate::kernel::tree::{Flags, Next, OnCede, State, Tree};

/// The emitter that was last polled at one depth of polls in place. Each stage of a pipeline has its own.
pub(in crate::kernel::tree) struct ThinEmitter {
    process: ProcessKey,
    /// Neither this nor the emitter has been cancelled.
    reader: ProcessKey,
    /// Is taken out for each poll.
    task: Option<Task>,
    /// How the last poll ended, and where.
    suspension: PollFlags,
    mark: Option<&'static Site>,
}

impl ThinEmitter {
    fn new(process: ProcessKey, reader: ProcessKey) -> Self {
        Self {
            process,
            reader,
            task: None,
            suspension: PollFlags::empty(),
            mark: None,
        }
    }

    fn vacant() -> Self {
        Self::new(ProcessKey::null(), ProcessKey::null())
    }
}

impl Tree {
    /// Calls `ask` and polls the process `key`, if the running process may do that now. If the emitter only
    /// cedes, and no other process is ready, it is polled again while `is_asked`.
    #[inline(always)]
    pub(in crate::kernel::tree) fn try_poll_emitter(
        &self,
        key: ProcessKey,
        ask: impl FnOnce(),
        is_asked: impl Fn() -> bool + Copy,
    ) {
        let depth = poll_flags::nesting();
        let Some(task) = self.take_emitter(depth, key) else {
            return;
        };
        ask();
        let poll = |context: &mut Context<'_>| {
            let resumed = match task.resume(context, &RunningProcess) {
                Ok(task) if !is_asked() && poll_flags::is_plain_suspension() => {
                    let Err(task) = self.state.borrow_mut().keep_thin(depth, key, task) else {
                        return;
                    };
                    Ok(task)
                }
                resumed => resumed,
            };
            self.finish_as_process(depth, resumed, context, &is_asked);
        };
        let handle = &self.handle;
        let waker = EmitterWaker { handle, key };
        self.in_place(key, PollFlags::ASKED, || lend_in_place(&waker, poll));
    }

    #[inline(always)]
    fn take_emitter(&self, depth: usize, key: ProcessKey) -> Option<Task> {
        let (mut state, reader) = (self.state.borrow_mut(), self.running.get());
        if !self.has_time_in_place(&mut state) {
            return None;
        }
        match state.thin_emitters.get_mut(depth) {
            Some(thin) if thin.process == key && thin.reader == reader => thin.task.take(),
            _ => state.make_thin(depth, key, reader),
        }
    }

    /// Ends the poll of the running emitter in the tree, and then polls whatever that leaves to run next.
    #[inline(never)]
    fn finish_as_process(
        &self,
        depth: usize,
        mut resumed: Result<Task, StoppedTask>,
        context: &mut Context<'_>,
        is_asked: &dyn Fn() -> bool,
    ) {
        let key = self.running.get();
        self.state.borrow_mut().promote_emitter_at(depth);
        loop {
            let suspended = match unwound(resumed) {
                Ok(task) => task,
                stopped => break self.end_poll(key, stopped),
            };
            let on_cede = if is_asked() && !self.has_new_os_signals() {
                OnCede::PollAgain
            } else {
                OnCede::Queue
            };
            let Next::Again(again) = self.state.borrow_mut().suspend(key, suspended, on_cede)
            else {
                break;
            };
            poll_flags::begin(PollFlags::empty());
            resumed = again.resume(context, &RunningProcess);
        }
        self.state.borrow_mut().settle_waker(key);
        self.run_ahead();
    }
}

impl State {
    /// Takes the frame of a suspended process out of its slot, for a first poll at this depth.
    #[inline(never)]
    fn make_thin(&mut self, depth: usize, key: ProcessKey, reader: ProcessKey) -> Option<Task> {
        self.promote_emitter_at(depth);
        let task = self.process_for(reader, key)?.begin_poll(Flags::empty());
        if self.thin_emitters.len() <= depth {
            (self.thin_emitters).resize_with(depth + 1, ThinEmitter::vacant);
        }
        self.thin_emitters[depth] = ThinEmitter::new(key, reader);
        Some(task)
    }

    /// Keeps the frame of an emitter that has given its item. Gives it back if the poll has left the tree
    /// anything to do.
    #[inline(always)]
    fn keep_thin(&mut self, depth: usize, key: ProcessKey, task: Task) -> Result<(), Task> {
        if self.has_work_ahead() {
            return Err(task);
        }
        let thin = self.thin_emitters.get_mut(depth);
        let Some(thin) = thin.filter(|thin| thin.process == key) else {
            return Err(task);
        };
        debug_assert!(!self.processes[key].flags.intersects(
            Flags::CANCELED | Flags::MARKED_TRACE | Flags::HAS_SUSPENSION | Flags::OBSERVED
        ));
        // The old value is `None`, and forgetting it saves the check for that.
        mem::forget(thin.task.replace(task));
        (thin.suspension, thin.mark) = (poll_flags::of_suspension(), poll_flags::last_mark());
        Ok(())
    }

    /// Promotes every thin emitter. One that is being polled ends that poll as a process.
    #[inline(always)]
    pub(in crate::kernel::tree) fn promote_emitters(&mut self) {
        if !self.thin_emitters.is_empty() {
            self.promote_each_emitter();
        }
    }

    #[cold]
    fn promote_each_emitter(&mut self) {
        while let Some(thin) = self.thin_emitters.pop() {
            self.store_emitter(thin);
        }
    }

    fn promote_emitter_at(&mut self, depth: usize) {
        if let Some(thin) = self.thin_emitters.get_mut(depth) {
            let thin = mem::replace(thin, ThinEmitter::vacant());
            self.store_emitter(thin);
        }
    }

    #[inline(always)]
    fn store_emitter(&mut self, thin: ThinEmitter) {
        if let Some(task) = thin.task {
            let gained = self.note_wait(thin.process, thin.mark);
            self.processes[thin.process].put_back(task, thin.suspension, gained);
            self.cedes = None;
        }
    }
}

/// Lives for one poll, so that an emitter has a waker of its own only if a future asks for one.
struct EmitterWaker<'a> {
    handle: &'a Arc<TreeHandle>,
    key: ProcessKey,
}

impl WakeInPlace for EmitterWaker<'_> {
    fn wake_by_ref(&self) {
        if poll_flags::own_waker() == self.address() {
            poll_flags::raise(PollFlags::CEDED);
        } else {
            self.to_waker().wake();
        }
    }

    fn to_waker(&self) -> Waker {
        let own = if_current(self.handle, |tree| {
            tree.state.borrow_mut().promote_emitters();
            tree.waker_of(self.key)
        });
        own.unwrap_or_else(|| WakerState::of_process(self.handle, self.key))
    }
}
