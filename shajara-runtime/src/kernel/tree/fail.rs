//! Failures reaching scopes (rules 15 to 17).

use std::mem;

use super::cancel::Cause;
use super::flags::Flags;
use super::open::is_spared;
use super::running::unwind;
use super::{ScopeKind, State, Tree};
use crate::base::label::Label;
use crate::error::{NodeItem, Notes, RawFailure, ScopeError, StopReason, catch_drop};
use crate::kernel::task::{ProcessKey, ScopeKey, find_caller, running_label};

/// What a process keeps between the moment when its entry returns an `Err`, and the end of its cleanup.
#[derive(Clone, Copy)]
pub(super) struct Failing {
    /// The index that the failure will have among those of its scope.
    place: usize,
    was_canceled: bool,
}

impl Tree {
    /// Fails the running process, and so its scope. The failures `behind` follow the first.
    pub(crate) fn fail_process(
        &self,
        key: ProcessKey,
        mut failure: RawFailure,
        behind: Vec<RawFailure>,
    ) {
        let flags = || self.state.borrow().processes[key].flags;
        let failing = self.update(|state| state.take_failing(key));
        let is_interruption = failure.is_interruption() && {
            self.apply_cancel_request();
            failing.map_or(flags().contains(Flags::CANCELED), |it| it.was_canceled)
        };
        if is_interruption {
            return self.update(|state| state.report_failures(key, behind));
        }
        if unwind::is_unstarted() && !failure.has_panic() && !failure.has_failed_cleanup() {
            // The process runs only to reach its `defer!`s, so nobody asked for its result (rule 9).
            let failures = [failure].into_iter().chain(behind).collect();
            return self.update(|state| state.report_failures(key, failures));
        }
        if is_spared(flags()) {
            failure = failure.in_cleanup();
        }
        let (scope, process) = (self.state.borrow().scope_of(key), running_label());
        self.observe_failure(scope, Some(key), &mut failure);
        self.update(|state| {
            state.processes[key].flags |= Flags::FAILED;
            let mut place = failing.map(|it| it.place);
            for failure in [failure].into_iter().chain(behind) {
                let process = process.clone();
                state.fail_at(scope, NodeItem { process, failure }, place.take());
            }
        });
    }

    /// Acts on a cancellation of the root that is still in the inbox.
    pub(crate) fn apply_cancel_request(&self) {
        if self.handle.is_cancel_requested() {
            self.update(State::cancel_root);
        }
    }

    /// Fails a scope with a failure that belongs to no process.
    pub(crate) fn fail_scope(&self, scope: ScopeKey, mut failure: RawFailure) {
        self.observe_failure(scope, None, &mut failure);
        let (process, mut state) = (None, self.state.borrow_mut());
        state.fail(scope, NodeItem { process, failure });
    }

    /// Drops a user's value that belongs to `scope`.
    pub(crate) fn drop_for(&self, scope: ScopeKey, value: impl Sized) {
        if let Err(panic) = catch_drop(value) {
            self.fail_scope(scope, panic.into_raw());
        }
    }
}

impl State {
    /// Adds a failure to a scope, which must not be a daemon group, and cancels it.
    pub(super) fn fail(&mut self, scope: ScopeKey, item: NodeItem) {
        self.fail_at(scope, item, None);
    }

    fn fail_at(&mut self, scope: ScopeKey, mut item: NodeItem, place: Option<usize>) {
        // A failure that surfaces during a forced drop happened before it, unless it is a panic of
        // the drop itself. So it is listed before the `GraceExpired`.
        let held = self.scopes[scope].cold().forced
            && !item.failure.has_panic()
            && !item.failure.is_expiry();
        let listing = self.stop_for_failure(scope);
        if listing != scope {
            item = self.error_of(scope, StopReason::Failed, vec![item]).into();
        }
        self.observe_arrival(listing, &item.failure);
        let failures = &mut self.scopes[listing].cold().failures;
        if let Some(place) = place {
            failures[place] = Some(item);
            return;
        }
        let expiry =
            failures.pop_if(|last| held && last.as_ref().is_some_and(|it| it.failure.is_expiry()));
        failures.extend([Some(item)].into_iter().chain(expiry));
    }

    /// Cancels a scope that has failed, and returns the scope that lists its failures. For most arms
    /// that is the combinator's, so that the other arms do not wait for cleanup.
    fn stop_for_failure(&mut self, mut scope: ScopeKey) -> ScopeKey {
        self.scopes[scope].cold().has_failed = true;
        self.doom(scope);
        self.cancel_scope(scope, Cause::Failure);
        if self.scopes[scope].kind.fails_parent() {
            scope = self.parent(scope).expect("an arm has a parent");
            self.doom(scope);
            self.cancel_scope(scope, Cause::Failure);
        }
        scope
    }

    /// Fails the scope of a process whose entry is returning an `Err`, ahead of its cleanup. The
    /// error itself comes later, and takes the place that this keeps for it.
    pub(crate) fn begin_failing(&mut self, mut key: ProcessKey) {
        while self.cold_of(key).is_none_or(|cold| cold.failing.is_none()) {
            let (scope, flags) = (self.scope_of(key), self.processes[key].flags);
            self.processes[key].flags |= Flags::FAILED;
            let listing = self.stop_for_failure(scope);
            let failures = &mut self.scopes[listing].cold().failures;
            let (place, was_canceled) = (failures.len(), flags.contains(Flags::CANCELED));
            failures.push(None);
            self.side_entry(key).cold().failing = Some(Failing {
                place,
                was_canceled,
            });
            let scope = &mut self.scopes[scope];
            let is_tail = scope.cold().is_tail && flags.contains(Flags::ENTRY);
            match scope.caller {
                Some(caller) if is_tail => key = caller,
                _ => return,
            }
        }
    }

    fn take_failing(&mut self, key: ProcessKey) -> Option<Failing> {
        self.cold_of(key)?.failing?;
        self.side_entry(key).cold().failing.take()
    }

    /// Marks the scopes and trees that a failure of `scope` cancels, even if something else has
    /// cancelled them first (rule 34).
    fn doom(&mut self, scope: ScopeKey) {
        let (mut next, mut rest) = (Some(scope), Vec::new());
        while let Some(scope) = next.take().or_else(|| rest.pop()) {
            if mem::replace(&mut self.scopes[scope].is_doomed, true) {
                continue;
            }
            for key in self.list(self.scopes[scope].members) {
                let flags = self.processes[key].flags;
                if flags.intersects(Flags::SHIELDED | Flags::CLEANING) {
                    continue;
                }
                let child = self.child(key);
                rest.extend(child.filter(|&it| self.scopes[it].kind != ScopeKind::Shield));
                if let Some(subtrees) = self.cold_of(key).and_then(|it| it.subtrees.as_ref()) {
                    subtrees.handle.doom();
                }
            }
        }
    }

    /// Adds to the error of the scope whose timeout or cancellation is stopping the process.
    pub(crate) fn add_notes(&mut self, key: ProcessKey, notes: &Notes) {
        let is_origin = |&it: &ScopeKey| self.scopes[it].stop != Some(Cause::Parent);
        let origin = self.ancestors(self.scope_of(key)).find(is_origin);
        let scope = &mut self.scopes[origin.unwrap_or(self.root)];
        if scope.stop.is_some() {
            scope.cold().notes.add(notes);
        }
    }

    /// Gives to a process's scope the failures that the process will never receive (rule 17).
    pub(crate) fn pass_up(&mut self, key: ProcessKey, error: ScopeError) {
        if error.has_failures() {
            let (process, mut failure) = (self.label_of(key), error.into_raw());
            if self.processes[key].flags.contains(Flags::SHIELDED) {
                failure = failure.in_cleanup();
            }
            self.fail(self.scope_of(key), NodeItem { process, failure });
        } else if !error.notes().is_empty() {
            self.add_notes(key, error.notes());
        }
    }

    /// Returns a process's label, or `None` if its frame has gone or it never had one.
    pub(super) fn label_of(&self, key: ProcessKey) -> Option<Label> {
        let process = &self.processes[key];
        match &process.task {
            Some(task) => Some(task.label()),
            None if process.flags.contains(Flags::FRAMELESS) => None,
            // Its frame is on the stack, and may be polling another in place.
            None if process.flags.intersects(Flags::ENTRY | Flags::DAEMON) => {
                Some(self.scopes[process.scope].label.clone())
            }
            None => find_caller(|it, label| (it == key).then_some(label)).or_else(running_label),
        }
    }

    pub(super) fn error_of(
        &self,
        scope: ScopeKey,
        why: StopReason,
        items: Vec<NodeItem>,
    ) -> ScopeError {
        ScopeError::new(self.scopes[scope].label.clone(), why, items)
    }
}

/// The error of an arm, as a failure of its combinator that belongs to no process.
impl From<ScopeError> for NodeItem {
    fn from(error: ScopeError) -> Self {
        let (process, failure) = (None, error.into_raw());
        Self { process, failure }
    }
}
