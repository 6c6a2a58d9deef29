//! Polls the entry of a thin scope in place, and acts on its suspension or its end (rule 5).
//!
//! The frame may promote the scopes at any moment, even while its callers are on the stack. It then goes
//! on as a process. Each of those callers gets [`Step::Promoted`], and suspends as a process in turn.

use std::cell::Cell;
use std::ptr;
use std::task::{Context, Waker};

use slotmap::Key;

use super::waker::{FrameWaker, lend_in_place};
use super::{Base, ThinScope, ThinScopes};
use crate::kernel::task::{ProcessKey, StoppedTask, Task, as_caller};
use crate::kernel::tree::current::{enter_thin, promote};
use crate::kernel::tree::running::RunningProcess;
use crate::kernel::tree::schedule::{PollFlags, poll_flags, unwound};
use crate::kernel::tree::{End, Tree, current, with_process};
use crate::sys::Stamp;

/// How often a frame may suspend and stay thin, if a process of its own would be cheaper to wake.
const MAX_WAITS: u8 = 10;

/// One poll of some thin scopes, as the running frame's operations find it.
pub(in crate::kernel) struct ThinPoll<'a> {
    pub(super) scopes: &'a ThinScopes,
    pub(super) running: Cell<&'a ThinScope>,
    pub(in crate::kernel::tree) base: Base<'a>,
    pub(super) waker: FrameWaker<'a>,
    pub(super) is_promoted: Cell<bool>,
}

/// How a poll in place has left a scope.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::kernel) enum Step {
    /// It has its value, or has been dropped.
    Ended,
    /// It has ended with an error, which its caller must take at once.
    Failed,
    Suspended,
    /// It is in the tree now, or has ended there. Its caller must suspend at once, since the tree may
    /// have chosen the process that runs next.
    Promoted,
}

impl<'a> ThinPoll<'a> {
    /// Makes `scopes` current during `work`, which takes steps of their root. `waker` wakes their base.
    #[inline(always)]
    pub(crate) fn enter(
        scopes: &'a ThinScopes,
        base: Base<'a>,
        waker: &'a Waker,
        work: impl FnOnce(&Self, &mut Context<'_>) -> Step,
    ) -> Step {
        let poll = Self {
            scopes,
            running: Cell::new(&scopes.root),
            base,
            waker: FrameWaker::new(waker),
            is_promoted: Cell::new(false),
        };
        let step = enter_thin(
            base.tree(),
            &poll,
            #[inline(always)]
            || {
                lend_in_place(
                    &poll.waker,
                    #[inline(always)]
                    |context| work(&poll, context),
                )
            },
        );
        if step == Step::Promoted {
            scopes.clear();
        }
        step
    }

    /// Polls the root.
    #[inline(always)]
    pub(crate) fn resume_root(&self, context: &mut Context<'_>) -> Step {
        match self.resume(None, &self.scopes.root, PollFlags::empty(), context) {
            Step::Suspended if self.scopes.has_had_flow.get() => self.suspend_flows(context),
            step => step,
        }
    }

    /// Polls a scope. As in a tree, an entry that waits for a child scope is polled only once that has ended.
    ///
    /// The root and a source daemon have no `parent`. Each poll begins with `flags`.
    #[inline(always)]
    pub(super) fn resume(
        &self,
        parent: Option<&ThinScope>,
        scope: &'a ThinScope,
        flags: PollFlags,
        context: &mut Context<'_>,
    ) -> Step {
        let mut of_child = PollFlags::empty();
        loop {
            let (mut parent, mut innermost) = (parent, scope);
            while let Some(child) = innermost.child_scope() {
                (parent, innermost) = (Some(innermost), child);
            }
            of_child = match self.resume_entry(parent, innermost, flags | of_child, context) {
                step if ptr::eq(innermost, scope) => return step,
                step @ (Step::Suspended | Step::Promoted) => return step,
                Step::Ended => PollFlags::empty(),
                Step::Failed => PollFlags::CHILD_ERROR,
            };
        }
    }

    /// Polls an entry that has no child scope.
    #[inline(never)]
    pub(super) fn resume_entry(
        &self,
        parent: Option<&ThinScope>,
        scope: &'a ThinScope,
        flags: PollFlags,
        context: &mut Context<'_>,
    ) -> Step {
        self.in_place(scope, flags, |task| {
            let (stopped, end) = match unwound(task.resume(context, &RunningProcess)) {
                Ok(task) if scope.stop.get().is_none() => return self.suspend(scope, task),
                // Only a coordinator is polled once it is cancelled, and its arms may borrow from it.
                Ok(task) if self.is_promoted.get() || scope.has_children() => {
                    return self.suspend_process(task);
                }
                Ok(task) => (task.stop(), End::Canceled),
                Err(stopped) => (stopped, End::Done),
            };
            self.end(parent, scope, stopped, end)
        })
    }

    /// Drops an entry that has no child scope.
    #[inline(always)]
    pub(super) fn drop_entry(&self, parent: Option<&ThinScope>, scope: &'a ThinScope) -> Step {
        self.in_place(scope, PollFlags::empty(), |task| {
            self.end(parent, scope, task.stop(), End::Canceled)
        })
    }

    /// Makes an entry the running one during `step`.
    #[inline(always)]
    fn in_place(
        &self,
        scope: &'a ThinScope,
        flags: PollFlags,
        step: impl FnOnce(Task) -> Step,
    ) -> Step {
        let caller = self.running.replace(scope);
        let task = scope.take_task().expect("a frame does not poll itself");
        scope.suspension.set(PollFlags::empty());
        let outer = poll_flags::begin_in_place(flags);
        if let Some(journal) = &self.scopes.journal {
            journal.note_poll(caller, scope);
        }
        let step = as_caller(ProcessKey::null(), || step(task));
        // A frame that waits for its turn again has its callers wait with it.
        let has_ceded = step == Step::Suspended && poll_flags::is_raised(PollFlags::CEDED);
        poll_flags::end_in_place(outer);
        if has_ceded {
            poll_flags::raise(PollFlags::CEDED);
        }
        self.running.set(caller);
        if step == Step::Promoted {
            return_to_process(caller);
        }
        step
    }

    #[inline(always)]
    fn suspend(&self, scope: &ThinScope, task: Task) -> Step {
        let (suspension, waits) = (poll_flags::of_suspension(), scope.waits.get());
        let is_long_lived = waits >= MAX_WAITS && (scope.is_arm() || self.base.is_process());
        if self.is_promoted.get() || !self.scopes.may_wait || is_long_lived {
            return self.suspend_process(task);
        }
        scope.suspension.set(suspension);
        if scope.has_cleanup() {
            if suspension.contains(PollFlags::CLEANING) && !self.try_wait_in_cleanup(suspension) {
                return self.suspend_process(task);
            }
            self.scopes.has_had_cleanup.set(true);
        }
        scope.put_task(task);
        scope.waits.set(waits.saturating_add(1));
        if let mark @ Some(_) = poll_flags::last_mark() {
            scope.mark.set(mark);
            scope.since.set(Stamp::NONE);
        }
        if poll_flags::has_calls() {
            copy_calls(scope);
        } else {
            scope.if_cold(|cold| cold.calls.clear());
        }
        if let Some(journal) = &self.scopes.journal {
            journal.note_suspension(scope);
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
    fn end(
        &self,
        parent: Option<&ThinScope>,
        scope: &'a ThinScope,
        mut stopped: StoppedTask,
        end: End,
    ) -> Step {
        stopped.drop_contents(&RunningProcess);
        let has_failed = scope.has_failed();
        let is_complete = end == End::Canceled || stopped.has_value() || has_failed;
        if scope.if_cold(|cold| !cold.traces.is_empty()) {
            drop_traces(scope);
        }
        if let Some(source) = scope.source().filter(|_| is_complete) {
            self.try_release(source);
        }
        if self.is_promoted.get() || !(is_complete && self.scopes.can_end(parent, scope)) {
            return as_process(|tree, key| tree.end_poll(key, Err(stopped)));
        }
        if !self.scopes.is_shared {
            stopped.note_join_here();
        }
        let ended = stopped.end(&RunningProcess);
        if self.is_promoted.get() {
            return as_process(|tree, key| tree.remove_process(key, ended));
        }
        drop(ended);
        self.scopes.close(parent, scope);
        if scope.is_source() {
            drop_port(scope);
            return Step::Ended;
        }
        if has_failed {
            self.scopes.tally.end(End::Failed);
            return self.leave_error(scope);
        }
        self.scopes.tally.end(end);
        if let Some(journal) = &self.scopes.journal {
            journal.note_end(parent, scope, end);
        }
        Step::Ended
    }
}

#[inline(never)]
fn copy_calls(scope: &ThinScope) {
    poll_flags::copy_calls(&mut scope.cold().calls);
}

#[cold]
fn drop_traces(scope: &ThinScope) {
    scope.cold().traces.clear();
}

#[inline(never)]
fn drop_port(source: &ThinScope) {
    let _port = source.if_cold(|cold| cold.port.take());
}

#[cold]
fn return_to_process(caller: &ThinScope) {
    with_process(|tree| tree.running.set(caller.process.get()));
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
