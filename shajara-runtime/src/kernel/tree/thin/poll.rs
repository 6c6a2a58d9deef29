//! Polls the entry of a thin scope in place, and acts on its suspension or its end (rule 5).
//!
//! The frame may promote the scopes at any moment, while its callers are still on the stack. It then goes
//! on as a process. Each of those callers gets [`Step::Promoted`], and suspends as a process in turn.

use std::cell::{Cell, RefCell};
use std::task::{Context, Waker};

use slotmap::Key;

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
    pub(crate) fn open(&self, task: Task, kind: ThinKind, context: &mut Context<'_>) -> Step {
        let place = self.scopes.borrow_mut().add(kind);
        self.run(place, task, Some(context))
    }

    /// Polls the child scope that the running frame waits for.
    #[inline]
    pub(crate) fn resume_child(&self, context: &mut Context<'_>) -> Step {
        let scopes = self.scopes.borrow();
        let child = scopes.child_scope(scopes.running);
        drop(scopes);
        self.resume(child.expect("only promotion takes a child away"), context)
    }

    #[inline(always)]
    pub(super) fn resume(&self, place: Place, context: &mut Context<'_>) -> Step {
        self.run(place, self.take_task(place), Some(context))
    }

    /// Drops an entry that has no child scope.
    pub(super) fn drop_entry(&self, place: Place) -> Step {
        self.run(place, self.take_task(place), None)
    }

    #[inline(always)]
    fn take_task(&self, place: Place) -> Task {
        let mut scopes = self.scopes.borrow_mut();
        let scope = scopes.at_mut(place);
        scope.suspension = PollFlags::empty();
        scope.task.take().expect("a frame does not poll itself")
    }

    /// Makes the task the running one, and polls it. With no `context`, drops it.
    #[inline(never)]
    fn run(&self, place: Place, task: Task, context: Option<&mut Context<'_>>) -> Step {
        let caller = std::mem::replace(&mut self.scopes.borrow_mut().running, place);
        let process = match self.base {
            Base::Process(tree) if caller == ROOT => tree.running.get(),
            _ => ProcessKey::null(),
        };
        let outer = poll_flags::begin_in_place();
        let step = as_caller(process, || match context {
            Some(context) => match unwound(task.resume(context, &RunningProcess)) {
                Ok(task) => self.suspend(place, task),
                Err(stopped) => self.end(place, stopped, End::Done),
            },
            None => self.end(place, task.stop(), End::Canceled),
        });
        // A frame that waits for its turn again has its callers wait with it.
        let has_ceded = step == Step::Suspended && poll_flags::is_raised(PollFlags::CEDED);
        poll_flags::end_in_place(outer);
        if has_ceded {
            poll_flags::raise(PollFlags::CEDED);
        }
        let mut scopes = self.scopes.borrow_mut();
        scopes.running = caller;
        if step == Step::Promoted {
            current(|tree| tree.running.set(scopes.at(caller).process));
        }
        step
    }

    #[inline(always)]
    fn suspend(&self, place: Place, task: Task) -> Step {
        if self.is_promoted.get() {
            return self.suspend_process(task);
        }
        let (mut scopes, suspension) = (self.scopes.borrow_mut(), poll_flags::of_suspension());
        let may_wait = scopes.may_wait && !suspension.contains(PollFlags::CLEANING);
        let scope = scopes.at_mut(place);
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
    fn end(&self, place: Place, mut stopped: StoppedTask, end: End) -> Step {
        stopped.drop_frame(&RunningProcess);
        if !self.is_promoted.get() {
            let mut scopes = self.scopes.borrow_mut();
            let cold = scopes.at_mut(place).cold.as_mut();
            if let Some(context) = cold.and_then(|cold| cold.context.take()) {
                drop(scopes);
                context.drop_values(fail_running_scope);
            }
        }
        let is_complete = end == End::Canceled || stopped.has_value();
        if self.is_promoted.get() || !(is_complete && self.scopes.borrow().can_end(place)) {
            return as_process(|tree, key| tree.end_poll(key, Err(stopped)));
        }
        let ended = stopped.end(&RunningProcess);
        if self.is_promoted.get() {
            return as_process(|tree, key| tree.remove_process(key, ended));
        }
        let mut scopes = self.scopes.borrow_mut();
        scopes.tally.end(end);
        scopes.remove(place);
        scopes.cancel_losers_of(place);
        Step::Ended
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
        tree.update(|_| ());
    });
    Step::Promoted
}
