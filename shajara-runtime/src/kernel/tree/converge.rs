//! The end of a process, and the convergence of the scope that it may bring (rules 8, 12 and 13).

use std::mem;

use super::arms::ArmEnd;
use super::cancel::Cause;
use super::deferred::DeferredAction;
use super::flags::Flags;
use super::observer::End;
use super::process::SideEntry;
use super::scope::ScopeKind;
use super::{State, Tree};
use crate::error::{Notes, ScopeError, StopReason};
use crate::kernel::task::{ProcessKey, ScopeKey, TaskEnd};

/// The flags of a process whose end does more than free its slot and its side entry.
const HAS_LEFTOVERS: Flags = Flags::MARKED_TRACE
    .union(Flags::CHILD_ERROR)
    .union(Flags::OBSERVED);

impl Tree {
    /// Removes a process whose frame has ended.
    #[inline(always)]
    pub(crate) fn remove_process(&self, key: ProcessKey, ended: TaskEnd) {
        let mut state = self.state.borrow_mut();
        let flags = state.processes[key].flags;
        if flags.intersects(Flags::HAS_SIDE_ENTRY | Flags::OBSERVED) {
            if flags.intersects(HAS_LEFTOVERS) || self.parents.get() > 0 {
                drop(state);
                self.hand_on_leftovers(key, ended.with_value);
                state = self.state.borrow_mut();
            }
            state.note_step(key);
            *state.side_table.entry(key) = SideEntry::default();
        }
        state.end_process(key, ended);
    }

    #[inline(never)]
    fn hand_on_leftovers(&self, key: ProcessKey, with_value: bool) {
        let mut state = self.state.borrow_mut();
        if self.parents.get() > 0
            && let Some(parent) = state
                .side_entry(key)
                .cold
                .as_mut()
                .and_then(|it| it.parent.take())
        {
            self.parents.set(self.parents.get() - 1);
            drop(state);
            parent.end();
            state = self.state.borrow_mut();
        }
        state.hand_on_leftovers(key, with_value);
    }
}

impl State {
    #[inline(always)]
    fn end_process(&mut self, key: ProcessKey, ended: TaskEnd) {
        self.cedes = None;
        let process = self.processes.remove(key).expect("a process ends once");
        // The task is `None`, and forgetting it saves the check for that.
        mem::forget(process.task);
        if let Some(joiner) = ended.process {
            self.wake(joiner);
        }
        if let Some(waker) = ended.waker {
            self.wake_later(waker.0);
        }
        let scope = &mut self.scopes[process.scope];
        scope.members.unlink(&mut self.processes, process.links);
        if process.flags.contains(Flags::BARE) {
            debug_assert!(ended.with_value);
            return self.end_bare_item(process.scope, key);
        }
        let empty = scope.members.is_empty();
        if empty && let Some(caller) = scope.caller.filter(|_| scope.is_plain(None)) {
            // Fast path: for most scopes, this is all that `decide`, `settle` and `converge` would
            // do.
            if let Some(timeout) = scope.timeout {
                self.timers.discard(timeout);
            }
            self.scopes.remove(process.scope);
            self.tally.end(End::Done);
            return self.return_to_caller(caller, ScopeKind::Plain, None);
        }
        if ended.with_value {
            scope.has_value |= process.flags.contains(Flags::ENTRY);
        } else {
            scope.cut_short |= scope.stop.is_some() && !process.flags.contains(Flags::ABORTED);
        }
        if process.flags.contains(Flags::WORKING) && scope.finish_work() {
            self.decide(process.scope);
        }
        if empty {
            self.settle(process.scope);
        }
    }

    fn hand_on_leftovers(&mut self, key: ProcessKey, with_value: bool) {
        let flags = self.processes[key].flags;
        if flags.contains(Flags::MARKED_TRACE) {
            self.settle_traces(key);
        }
        if let Some(error) = self.take_error(key) {
            self.pass_up(key, error);
        }
        if flags.contains(Flags::OBSERVED) {
            self.observe_end(key, flags, with_value);
        }
    }

    /// Notes that an entry has its value, and only cleanup left.
    pub(super) fn finish_work(&mut self, entry: ProcessKey) {
        self.processes[entry].flags -= Flags::WORKING;
        let scope = self.processes[entry].scope;
        if self.scopes[scope].finish_work() {
            self.decide(scope);
        }
    }

    /// Decides the result of a scope whose members have all finished their work (rule 13).
    #[inline(never)]
    fn decide(&mut self, key: ScopeKey) {
        let scope = &mut self.scopes[key];
        let signal = scope
            .cold
            .as_ref()
            .and_then(|cold| cold.cancel_signal.as_ref());
        if signal.is_some_and(|signal| signal.was_seen()) && !scope.decided {
            scope.cut_short = true;
            if !scope.closing {
                // The signal showed a cancellation that the tree has yet to read from its inbox.
                self.cancel_root();
            }
        }
        let scope = &mut self.scopes[key];
        scope.decided = true;
        if scope.stop.is_some() {
            return;
        }
        let kind = scope.kind;
        if let Some(timeout) = scope.timeout.take() {
            self.timers.discard(timeout);
        }
        self.begin_closing(key, Cause::Finished);
        if let ScopeKind::Arm { mode, .. } = kind {
            self.arm_decided(key, mode);
        }
    }

    /// Releases the daemons and values of a scope that has no members left, and removes the scope
    /// once nothing is left to wait for. Then does the same for its parent.
    #[inline(never)]
    pub(super) fn settle(&mut self, mut key: ScopeKey) {
        loop {
            if !self.scopes[key].members.is_empty() {
                return;
            }
            if self.is_held(key) {
                return self.hold(key);
            }
            let next = self.next_to_release(key);
            let scope = &mut self.scopes[key];
            if let Some(newest) = next {
                // If daemon A started daemon B and has ended by itself, B stays until A's group is
                // released.
                if scope.stop.is_none() && matches!(scope.kind, ScopeKind::Group { .. }) {
                    if scope.daemons.first == Some(newest) && self.passed_to(key).is_none() {
                        self.dissolve(key, newest);
                    }
                    return;
                }
                let forced = scope.cold.as_ref().is_some_and(|cold| cold.forced);
                key = self.group_of(newest);
                if forced {
                    self.force(key);
                } else {
                    self.cancel_scope(key, Cause::Released);
                }
                key = self.released_with(key);
                continue;
            }
            if scope.cold.as_mut().is_some_and(|cold| cold.begin_release()) {
                return self.deferred.push(DeferredAction::Release(key));
            }
            match self.converge(key) {
                Some(parent) => key = parent,
                None => return,
            }
        }
    }

    /// Frees a group whose only member is `anchor`, and puts that anchor's group in its place. So a
    /// chain of daemons that each start a successor takes no room for those that have ended (rule
    /// 29).
    fn dissolve(&mut self, group: ScopeKey, anchor: ProcessKey) {
        if self.scopes[group].inherited.flags.contains(Flags::OBSERVED) {
            self.observe_convergence(group, None);
        }
        let outer = self.scopes.remove(group).and_then(|group| group.caller);
        let inner = self.group_of(anchor);
        self.processes.remove(anchor);
        self.set_child(outer.expect("a group has an anchor"), inner);
        self.scopes[inner].caller = outer;
    }

    /// Removes the scope and tells its caller. Returns the parent scope, if the parent has lost a
    /// member.
    #[inline]
    fn converge(&mut self, key: ScopeKey) -> Option<ScopeKey> {
        let scope = &mut self.scopes[key];
        let (caller, kind, stop) = (scope.caller, scope.kind, scope.stop);
        if let Some(caller) =
            caller.filter(|_| scope.cut_short && scope.is_plain(Some(Cause::Parent)))
        {
            // Fast path: the caller is unwinding too, so it needs no error.
            self.scopes.remove(key);
            self.tally.end(End::Canceled);
            self.return_to_caller(caller, kind, None);
            self.processes[caller].flags -= Flags::RESULT_PENDING;
            return None;
        }
        let error = self.final_error(key);
        if !matches!(kind, ScopeKind::Group { .. }) {
            self.tally.end(self.end_of(key, error.as_ref()));
        }
        if self.scopes[key].inherited.flags.contains(Flags::OBSERVED) {
            self.observe_convergence(key, error.as_ref());
        }
        self.scopes.remove(key);
        let Some(caller) = caller else {
            self.outcome = Some(error.map_or(Ok(()), Err));
            return None;
        };
        if let ScopeKind::Plain | ScopeKind::Shield | ScopeKind::Interruptible = kind {
            self.return_to_caller(caller, kind, error);
            return None;
        }
        let anchor = self
            .processes
            .remove(caller)
            .expect("an anchor outlives its scope");
        let parent = &mut self.scopes[anchor.scope];
        if let ScopeKind::Arm { key, .. } = kind {
            parent.members.unlink(&mut self.processes, anchor.links);
            let lost = stop == Some(Cause::Lost);
            self.arm_ended(anchor.scope, ArmEnd { key, error, lost });
        } else {
            parent.daemons.unlink(&mut self.processes, anchor.links);
        }
        Some(anchor.scope)
    }

    /// Returns why the scope has no value, if it has none. Also frees the scope's grace timer and
    /// proxy.
    #[inline(never)]
    fn final_error(&mut self, key: ScopeKey) -> Option<ScopeError> {
        let scope = &mut self.scopes[key];
        let has_no_error = scope.gives_value() || matches!(scope.kind, ScopeKind::Group { .. });
        let (mut failures, mut foreign_wait, mut notes) = (Vec::new(), false, Notes::default());
        if let Some(cold) = &mut scope.cold {
            failures.extend(cold.failures.drain(..).flatten());
            (foreign_wait, notes) = (cold.foreign_wait, mem::take(&mut cold.notes));
            if let Some(timer) = cold.grace_timer {
                self.timers.discard(timer);
            }
            if let (Some(_), Some(proxy)) = (&cold.custom, scope.inherited.proxy) {
                self.processes.remove(proxy);
            }
        }
        let reason = match scope.stop {
            _ if has_no_error => return None,
            Some(Cause::Timeout) => StopReason::TimedOut { foreign_wait },
            Some(Cause::Cancel) => StopReason::Canceled { foreign_wait },
            _ if !failures.is_empty() => StopReason::Failed,
            _ => StopReason::Canceled { foreign_wait },
        };
        Some(ScopeError::with_notes(
            scope.label.clone(),
            reason,
            failures,
            notes,
        ))
    }

    /// Lets the caller of a scope that has converged run next: to take the result, or to unwind.
    #[inline(always)]
    fn return_to_caller(&mut self, caller: ProcessKey, kind: ScopeKind, error: Option<ScopeError>) {
        let process = &mut self.processes[caller];
        process.flags -= Flags::WAITING;
        let stopping = process.flags.must_stop();
        if stopping && kind == ScopeKind::Shield {
            process.flags |= Flags::SHIELD_WAITED;
        }
        // A caller that has failed already did so for this scope's `Err`, which it has yet to return.
        let receives = !stopping
            || error.is_none()
            || kind == ScopeKind::Shield
            || process.flags.contains(Flags::FAILED);
        process.flags.set(Flags::RESULT_PENDING, receives);
        match error {
            None => {}
            Some(error) if receives => self.give_error(caller, error),
            Some(error) => self.pass_up(caller, error),
        }
        self.queue.run_next(caller);
    }

    /// Leaves the error of a child scope for its caller to take.
    pub(super) fn give_error(&mut self, caller: ProcessKey, error: ScopeError) {
        self.processes[caller].flags |= Flags::CHILD_ERROR;
        self.side_entry(caller).cold().error = Some(error);
    }

    /// Takes the error of the process's child scope, if there is one.
    pub(crate) fn take_error(&mut self, key: ProcessKey) -> Option<ScopeError> {
        let flags = &mut self.processes[key].flags;
        if !flags.contains(Flags::CHILD_ERROR) {
            return None;
        }
        *flags -= Flags::CHILD_ERROR;
        self.side_entry(key).cold().error.take()
    }
}
