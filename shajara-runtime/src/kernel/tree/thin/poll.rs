//! Polls the entry of a thin scope in place, and acts on its suspension or its end (rule 5).
//!
//! The frame may promote the scopes at any moment, while its callers are still on the stack. It then goes
//! on as a process. Each of those callers gets [`Step::Promoted`], and suspends as a process in turn.

use std::cell::{Cell, RefCell};
use std::mem;
use std::task::{Context, Waker};

use slotmap::Key;

use super::journal::FirstPoll;
use super::waker::FrameWaker;
use super::{Base, Place, ROOT, ThinKind, ThinScopes};
use crate::error::Panic;
use crate::kernel::task::{ProcessKey, StoppedTask, Task, as_caller, with_waker_in_place};
use crate::kernel::tree::current::{enter_thin, promote};
use crate::kernel::tree::running::RunningProcess;
use crate::kernel::tree::schedule::{PollFlags, poll_flags, unwound};
use crate::kernel::tree::{End, Tree, current};
use crate::sys::Stamp;

/// How often a frame may suspend and stay thin, if a process of its own would be cheaper to wake.
const MAX_WAITS: u8 = 10;

/// One poll of some thin scopes, as the running frame's operations find it.
pub(in crate::kernel) struct ThinPoll<'a> {
    pub(in crate::kernel::tree) scopes: &'a RefCell<ThinScopes>,
    pub(in crate::kernel::tree) base: Base<'a>,
    pub(super) waker: FrameWaker<'a>,
    pub(super) is_promoted: Cell<bool>,
    pub(super) is_recorded: bool,
}

/// How a poll in place has left a scope.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::kernel) enum Step {
    /// It has its value, or has been dropped.
    Ended,
    Suspended,
    /// It is in the tree now, or has ended there. Its caller must suspend at once, since the tree may
    /// have chosen the process that runs next.
    Promoted,
}

impl<'a> ThinPoll<'a> {
    /// Makes `scopes` current during `work`. `waker` wakes their base.
    #[inline(always)]
    pub(crate) fn enter<R>(
        scopes: &'a RefCell<ThinScopes>,
        base: Base<'a>,
        waker: &'a Waker,
        work: impl FnOnce(&ThinPoll<'_>, &mut Context<'_>) -> R,
    ) -> R {
        let poll = Self {
            scopes,
            base,
            waker: FrameWaker::new(waker),
            is_promoted: Cell::new(false),
            is_recorded: !base.is_process() && scopes.borrow().is_recorded(),
        };
        let outer = poll_flags::replace_waker(poll.waker.address());
        let result = enter_thin(base.tree(), &poll, || {
            with_waker_in_place(&poll.waker, |waker| {
                work(&poll, &mut Context::from_waker(waker))
            })
        });
        poll_flags::replace_waker(outer);
        if poll.is_promoted.get() {
            scopes.borrow_mut().clear();
        }
        result
    }

    /// Polls the root of a launch.
    #[inline]
    pub(crate) fn resume_root(&self, context: &mut Context<'_>) -> Step {
        self.resume(ROOT, context)
    }

    /// Opens a child scope or an arm under the running frame, and gives its entry a first poll.
    #[inline(always)]
    pub(super) fn open(&self, task: Task, kind: ThinKind, context: &mut Context<'_>) -> Step {
        let mut scopes = self.scopes.borrow_mut();
        let place = scopes.add(kind);
        if self.is_recorded {
            scopes.record_opening(place, &task.label(), FirstPoll::Now);
        }
        let caller = mem::replace(&mut scopes.running, place);
        drop(scopes);
        self.resume_task(caller, task, context)
    }

    /// Polls the child scope that the running frame waits for.
    #[inline(always)]
    pub(crate) fn resume_child(&self, context: &mut Context<'_>) -> Step {
        let scopes = self.scopes.borrow();
        let child = scopes.at(scopes.running).first_child;
        drop(scopes);
        self.resume(child.expect("only promotion takes a child away"), context)
    }

    #[inline(always)]
    pub(super) fn resume(&self, place: Place, context: &mut Context<'_>) -> Step {
        let (caller, task) = self.begin_step(place);
        self.resume_task(caller, task, context)
    }

    /// Drops an entry that has no child scope.
    #[inline(never)]
    pub(super) fn drop_entry(&self, place: Place) -> Step {
        let (caller, task) = self.begin_step(place);
        self.in_place(caller, || self.end(task.stop(), End::Canceled))
    }

    /// Makes an entry the running one. Returns the one that was, and the entry's task.
    #[inline(always)]
    fn begin_step(&self, place: Place) -> (Place, Task) {
        let mut scopes = self.scopes.borrow_mut();
        let scope = scopes.at_mut(place);
        scope.suspension = PollFlags::empty();
        let task = scope.task.take().expect("a frame does not poll itself");
        (mem::replace(&mut scopes.running, place), task)
    }

    #[inline(never)]
    fn resume_task(&self, caller: Place, task: Task, context: &mut Context<'_>) -> Step {
        self.in_place(caller, || {
            match unwound(task.resume(context, &RunningProcess)) {
                Ok(task) => self.suspend(task),
                Err(stopped) => self.end(stopped, End::Done),
            }
        })
    }

    /// Takes a step of the running frame, and then makes `caller` the running one again.
    #[inline(always)]
    fn in_place(&self, caller: Place, step: impl FnOnce() -> Step) -> Step {
        let process = match self.base {
            Base::Process(tree) if caller == ROOT => tree.running.get(),
            _ => ProcessKey::null(),
        };
        let outer = poll_flags::begin_in_place();
        if self.is_recorded {
            self.scopes.borrow_mut().record_poll();
        }
        let step = as_caller(process, step);
        // A frame that waits for its turn again has its callers wait with it.
        let has_ceded = step == Step::Suspended && poll_flags::is_raised(PollFlags::CEDED);
        poll_flags::end_in_place(outer);
        if has_ceded {
            poll_flags::raise(PollFlags::CEDED);
        }
        self.scopes.borrow_mut().running = caller;
        if step == Step::Promoted {
            self.return_to_process();
        }
        step
    }

    #[cold]
    fn return_to_process(&self) {
        let scopes = self.scopes.borrow();
        current(|tree| tree.running.set(scopes.at(scopes.running).process));
    }

    #[inline(always)]
    fn suspend(&self, task: Task) -> Step {
        if self.is_promoted.get() {
            return self.suspend_process(task);
        }
        let (mut scopes, suspension) = (self.scopes.borrow_mut(), poll_flags::of_suspension());
        let may_wait = scopes.may_wait && !suspension.contains(PollFlags::CLEANING);
        let scope = scopes.running_mut();
        let is_long_lived = scope.waits >= MAX_WAITS && (scope.is_arm() || self.base.is_process());
        if !may_wait || is_long_lived {
            drop(scopes);
            return self.suspend_process(task);
        }
        (scope.task, scope.suspension) = (Some(task), suspension);
        scope.waits = scope.waits.saturating_add(1);
        if let Some(mark) = poll_flags::last_mark() {
            (scope.mark, scope.since) = (Some(mark), Stamp::NONE);
        }
        if poll_flags::has_calls() || scope.cold.is_some() {
            poll_flags::copy_calls(&mut scope.cold().calls);
        }
        if self.is_recorded {
            scopes.record_suspension();
        }
        Step::Suspended
    }

    /// Suspends the running frame as a process.
    #[inline(never)]
    fn suspend_process(&self, task: Task) -> Step {
        task.as_running(promote);
        as_process(|tree, key| {
            let mut state = tree.state.borrow_mut();
            if self.waker.is_shared() {
                // A future may have the waker of the base, and needs a poll to get the process's own.
                state.wake(key);
            }
            state.suspend_in_full(key, task);
            state.settle_waker(key);
        })
    }

    /// Ends the running frame's scope. Each destructor on the way may promote it.
    #[inline(always)]
    fn end(&self, mut stopped: StoppedTask, end: End) -> Step {
        stopped.drop_frame(&RunningProcess);
        let is_complete = end == End::Canceled || stopped.has_value();
        if !(self.release() && is_complete) {
            return as_process(|tree, key| tree.end_poll(key, Err(stopped)));
        }
        let ended = stopped.end(&RunningProcess);
        if self.is_promoted.get() {
            return as_process(|tree, key| tree.remove_process(key, ended));
        }
        let scopes = &mut *self.scopes.borrow_mut();
        scopes.tally.end(end);
        scopes.close(scopes.running);
        if self.is_recorded {
            scopes.record_end(end);
        }
        Step::Ended
    }

    /// Drops the context of the running frame, and returns whether its scope can then end without a tree.
    #[inline(always)]
    fn release(&self) -> bool {
        while !self.is_promoted.get() {
            let mut scopes = self.scopes.borrow_mut();
            let cold = scopes.running_mut().cold.as_mut();
            let Some(context) = cold.and_then(|cold| cold.context.take()) else {
                return scopes.can_end(scopes.running);
            };
            drop(scopes);
            context.drop_values(fail_running_scope);
        }
        false
    }
}

fn fail_running_scope(panic: Panic) {
    as_process(|tree, key| {
        let scope = tree.state.borrow().scope_of(key);
        tree.fail_scope(scope, panic.into_raw());
    });
}

/// Promotes the scopes unless that has been done, and changes the running process.
#[inline(never)]
fn as_process(change: impl FnOnce(&Tree, ProcessKey)) -> Step {
    current(|tree| {
        change(tree, tree.running.get());
        tree.run_deferred();
    });
    Step::Promoted
}
