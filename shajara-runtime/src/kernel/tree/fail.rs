//! Failures reaching scopes (rules 15 to 17).

use std::mem;

use super::cancel::Cause;
use super::deferred::DeferredAction;
use super::flags::Flags;
use super::open::is_spared;
use super::{State, Tree};
use crate::base::label::Label;
use crate::error::{NodeItem, RawFailure, ScopeError, StopReason, catch_drop};
use crate::kernel::raw::{ProcessKey, ScopeKey, running_label};

impl Tree {
    /// Fails the running process, and so its scope.
    pub(crate) fn fail_process(&self, key: ProcessKey, mut failure: RawFailure) {
        let flags = || self.state.borrow().processes[key].flags;
        if failure.is_interruption() {
            self.apply_cancel_request();
            if flags().contains(Flags::CANCELED) {
                return;
            }
        }
        if flags().contains(Flags::CLEANUP_FAILED) || is_spared(flags()) {
            failure = failure.in_cleanup();
        }
        let (scope, process) = (self.state.borrow().scope_of(key), running_label());
        self.observe_failure(scope, Some(key), &failure);
        self.update(|state| {
            state.processes[key].flags |= Flags::FAILED;
            for failure in [failure].into_iter().chain(state.take_suppressed(key)) {
                let process = process.clone();
                state.fail(scope, NodeItem { process, failure });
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
    pub(crate) fn fail_scope(&self, scope: ScopeKey, failure: RawFailure) {
        self.observe_failure(scope, None, &failure);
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
    pub(super) fn fail(&mut self, mut scope: ScopeKey, mut item: NodeItem) {
        // A failure that surfaces during a forced drop happened before it, unless it is a panic of
        // the drop itself. So it is listed before the `GraceExpired`.
        let held = self.scopes[scope].cold().forced
            && !item.failure.has_panic()
            && !item.failure.is_expiry();
        self.cancel_scope(scope, Cause::Failure);
        if self.scopes[scope].kind.fails_parent() {
            // The failure goes straight to the combinator's scope, so that the other arms do not
            // wait for cleanup.
            item = self.error_of(scope, StopReason::Failed, vec![item]).into();
            scope = self.parent(scope).expect("an arm has a parent");
            self.cancel_scope(scope, Cause::Failure);
        }
        let failures = &mut self.scopes[scope].cold().failures;
        let expiry = failures.pop_if(|last| held && last.failure.is_expiry());
        failures.extend([item].into_iter().chain(expiry));
    }

    /// Gives to a process's scope the failures that the process will never receive (rule 17).
    pub(crate) fn pass_up(&mut self, key: ProcessKey, error: ScopeError) {
        if error.has_failures() {
            let (process, failure) = (self.label_of(key), error.into_raw());
            self.fail(self.scope_of(key), NodeItem { process, failure });
        }
    }

    /// Returns a process's label, or `None` if its frame has gone or it never had one.
    pub(super) fn label_of(&self, key: ProcessKey) -> Option<Label> {
        let process = &self.processes[key];
        match &process.task {
            Some(task) => Some(task.label()),
            None if process.flags.contains(Flags::FRAMELESS) => None,
            None => running_label(),
        }
    }

    fn take_suppressed(&mut self, key: ProcessKey) -> Vec<RawFailure> {
        let flags = &mut self.processes[key].flags;
        if !flags.contains(Flags::SUPPRESSED_ERROR) {
            return Vec::new();
        }
        *flags -= Flags::SUPPRESSED_ERROR;
        mem::take(&mut self.side_entry(key).cold().suppressed)
    }

    /// Sends to the hook the suppressed errors whose `Err` was handled.
    pub(super) fn report_suppressed(&mut self, key: ProcessKey) {
        let process = self.label_of(key);
        let item = |failure| NodeItem {
            process: process.clone(),
            failure,
        };
        let items = self.take_suppressed(key).into_iter().map(item).collect();
        let error = self.error_of(self.scope_of(key), StopReason::Failed, items);
        self.deferred.push(DeferredAction::Report(error));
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
