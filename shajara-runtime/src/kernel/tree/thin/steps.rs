//! Which thin frame runs next, and what its suspension or its end changes (rules 4 and 5).

use std::mem;

use super::busy::STEPS_PER_CHECK;
use super::{ROOT, ThinKind, ThinScope, ThinScopes};
use crate::error::ScopeError;
use crate::kernel::task::{StoppedTask, Task};
use crate::kernel::tree::context::ProcessContext;
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::{ArmEnd, ArmMode, Cause, End, TreeOptions};
use crate::sys::{Instant, Stamp, signal_counts};

/// What the driver does next.
pub(in crate::kernel) enum Step {
    Resume(Task),
    Drop(Task),
    /// No frame is ready.
    Wait,
    /// Promote the scopes if they are busy.
    Check,
    Promote,
}

impl ThinScopes {
    /// With no `options`, the root has the defaults.
    #[inline]
    pub(crate) fn open_root(&mut self, entry: Task, options: Option<&mut TreeOptions>) {
        // Most handlers have one timeout, and a vector would start with room for four scopes.
        self.scopes.reserve_exact(2);
        self.add(entry, ThinKind::Plain, ROOT);
        self.schedule(ROOT);
        (self.running, self.polls, self.steps) = (ROOT, 0, 0);
        (self.outer_deadline, self.may_wait) = (None, true);
        if let Some(options) = options {
            (self.clock, self.outer_deadline) = (options.clock.clone(), options.deadline);
            self.may_wait = options.idle.is_none() && !options.clock.is_virtual();
            let bindings = Some(mem::take(&mut options.bindings)).filter(|it| !it.is_empty());
            self.scopes[ROOT].context = bindings.map(ProcessContext::new);
        }
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.scopes.is_empty()
    }

    /// Queues each frame that the executor's waker may have been woken for.
    #[inline]
    pub(crate) fn wake(&mut self) {
        self.begin_poll();
        for place in 0..self.scopes.len() {
            if self.scopes[place].has_waker && self.child_scope(place).is_none() {
                self.schedule(place);
            }
        }
    }

    #[inline]
    pub(super) fn begin_poll(&mut self) {
        (self.span, self.steps, self.next_check) = (None, 0, STEPS_PER_CHECK);
        self.polls += 1;
    }

    /// Makes the next frame that is ready the running one.
    #[inline(always)]
    pub(crate) fn next_step(&mut self) -> Step {
        if self.ahead.is_none() && self.ready.is_empty() {
            return Step::Wait;
        }
        // Nothing comes between the end of a scope and the poll of its caller (rule 5).
        let is_returning = self.ahead.is_some_and(|ahead| ahead < self.running);
        if !is_returning && signal_counts::total() != self.os_signals_seen {
            return Step::Promote;
        }
        if !is_returning && self.steps >= self.next_check {
            return Step::Check;
        }
        self.running = match self.ahead.take() {
            Some(ahead) => ahead,
            None => {
                let first = self.ready.pop_front().expect("the queue is not empty");
                self.scopes[first].is_queued = false;
                first
            }
        };
        self.steps += 1;
        let scope = &mut self.scopes[self.running];
        scope.suspension = PollFlags::empty();
        let task = scope.task.take().expect("one frame runs at a time");
        match scope.stop {
            None => Step::Resume(task),
            Some(_) => Step::Drop(task),
        }
    }

    /// Stores the running frame again, and notes how it has suspended. Returns false, and notes nothing,
    /// if that suspension takes a tree.
    #[inline(always)]
    pub(crate) fn try_suspend(&mut self, task: Task, has_kept_waker: bool) -> bool {
        let (scope, suspension) = (&mut self.scopes[self.running], poll_flags::of_suspension());
        scope.task = Some(task);
        if suspension.contains(PollFlags::CLEANING) || self.ended_arm.is_some() {
            return false;
        }
        scope.suspension = suspension;
        scope.has_waker |= has_kept_waker;
        if let Some(mark) = poll_flags::last_mark() {
            (scope.mark, scope.since) = (Some(mark), Stamp::default());
        }
        scope.calls.clear();
        if poll_flags::has_calls() {
            poll_flags::copy_calls(&mut scope.calls);
        }
        if suspension.contains(PollFlags::CEDED) && self.child_scope(self.running).is_none() {
            self.schedule(self.running);
        }
        true
    }

    #[inline(always)]
    pub(crate) fn take_context(&mut self) -> Option<ProcessContext> {
        self.scopes[self.running].context.take()
    }

    /// Whether the running frame, which has been dropped, can end its scope without a tree.
    #[inline(always)]
    pub(crate) fn can_end(&self, stopped: &StoppedTask) -> bool {
        let scope = &self.scopes[self.running];
        let has_result = scope.stop.is_some() || stopped.has_value();
        has_result && scope.children == 0 && (!scope.is_winner() || self.can_drop_losers())
    }

    /// Returns the error for the coordinator of the running frame, if that is an arm that has lost.
    #[inline(always)]
    pub(crate) fn error_of_arm(&self, stopped: &StoppedTask) -> Option<ScopeError> {
        let has_lost = self.scopes[self.running].stop == Some(Cause::Lost);
        has_lost.then(|| ScopeError::canceled(stopped.label()))
    }

    /// Removes the running frame's scope, and lets its caller or coordinator run next.
    #[inline(always)]
    pub(crate) fn end(&mut self, error: Option<ScopeError>) {
        self.unschedule(self.running);
        let scope = &mut self.scopes[self.running];
        (scope.is_open, scope.has_waker) = (false, false);
        self.tally
            .end(scope.stop.map_or(End::Done, |_| End::Canceled));
        let (parent, is_winner) = (scope.parent, scope.is_winner());
        if let ThinKind::Arm(_, key) = scope.kind {
            let lost = error.is_some();
            self.ended_arm = Some(ArmEnd { key, error, lost });
        }
        if is_winner {
            self.cancel_losers(parent);
        }
        if self.running != ROOT {
            self.scopes[parent].children -= 1;
            self.ahead = Some(parent);
        }
        while self.scopes.last().is_some_and(|last| !last.is_open) {
            self.scopes.truncate(self.scopes.len() - 1);
        }
    }

    /// The earliest deadline of any timeout.
    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.scopes.iter().filter_map(ThinScope::timeout).min()
    }

    /// Notes the time of the waits that have begun in this poll, for snapshots.
    pub(crate) fn stamp_waits(&mut self) {
        let mut stamp = Stamp::default();
        for scope in self.scopes.iter_mut().filter(|it| it.since.is_none()) {
            scope.since = stamp.or_read(|| {
                self.span
                    .map_or_else(|| self.clock.now(), |(_, latest)| latest)
            });
        }
    }
}

impl ThinScope {
    /// Whether the scope, if it ends now, cancels the other arms of a `race!`.
    #[inline]
    fn is_winner(&self) -> bool {
        matches!(self.kind, ThinKind::Arm(ArmMode::First, _)) && self.stop.is_none()
    }
}
