//! Failures reaching scopes (rules 15 to 17).

use std::mem;

use super::{Chore, Contest, Flags, ProcessKey, ScopeKey, Shape, State, Tree, current};
use crate::ScopeError;
use crate::failure::{Ending, Fault, Item, catch};
use crate::label::Label;
use crate::raw::running_label;
use crate::record::Cause;
use crate::schedule::turn::{self, Signals};

/// Fails the running process, and so its scope.
#[cold]
pub(crate) fn fail_running(mut fault: Fault) {
    current(|tree| {
        let (key, process) = (tree.running.get(), running_label());
        let flags = || tree.state.borrow().processes[key].flags;
        if fault.is_interruption() {
            tree.heed_doom();
            if flags().contains(Flags::CANCELED) {
                return;
            }
        }
        if flags().intersects(Flags::CLEANUP_FAILED | Flags::SHIELDED)
            || turn::is_raised(Signals::IN_CLEANUP)
        {
            fault = fault.in_cleanup();
        }
        let scope = tree.state.borrow().home(key);
        tree.watch_failure(scope, Some(key), &fault);
        tree.update(|state| {
            state.processes[key].flags |= Flags::FAILED;
            let late = state.take_late(key);
            for fault in [fault].into_iter().chain(late) {
                let process = process.clone();
                state.fail(scope, Item { process, fault });
            }
        });
    });
}

/// Notes that the `Err` with which the running process is leaving a block came from its cleanup.
#[cold]
pub(crate) fn note_failed_cleanup() {
    super::with_running(|state, key| state.processes[key].flags |= Flags::CLEANUP_FAILED);
}

impl Tree {
    /// Acts on a cancellation of the root that is still in the inbox.
    pub(crate) fn heed_doom(&self) {
        if self.inbox.is_doomed() {
            self.update(State::cancel_root);
        }
    }

    /// Fails a scope on account of no process.
    pub(crate) fn fail_scope(&self, scope: ScopeKey, fault: Fault) {
        self.watch_failure(scope, None, &fault);
        let process = None;
        self.state.borrow_mut().fail(scope, Item { process, fault });
    }

    /// Drops a user's value that belongs to `scope`.
    pub(crate) fn drop_for(&self, scope: ScopeKey, value: impl Sized) {
        if let Err(panic) = catch(|| drop(value)) {
            self.fail_scope(scope, panic.into_fault());
        }
    }
}

impl State {
    /// Adds a failure to a scope, which is no group, and cancels it.
    pub(super) fn fail(&mut self, mut scope: ScopeKey, mut item: Item) {
        // What comes out of a forced drop, but for its own panics, was held from before it.
        let held =
            self.scopes[scope].rare().forced && !item.fault.has_panic() && !item.fault.is_expiry();
        self.cancel_scope(scope, Cause::Failure);
        if let Shape::Arm {
            contest: Contest::Every | Contest::First,
            ..
        } = self.scopes[scope].shape
        {
            // It goes straight to the primitive, so that the other arms do not wait for cleanup.
            let arm = ScopeError::new(self.scopes[scope].label.clone(), Ending::Failed, vec![item]);
            let (process, fault) = (None, arm.into_fault());
            item = Item { process, fault };
            scope = self.parent(scope).expect("an arm has a parent");
            self.cancel_scope(scope, Cause::Failure);
        }
        let failures = &mut self.scopes[scope].rare().failures;
        let expiry = failures.pop_if(|last| held && last.fault.is_expiry());
        failures.extend([item].into_iter().chain(expiry));
    }

    /// Gives to a process's scope the failures that the process will never receive (rule 17).
    pub(crate) fn pass_up(&mut self, key: ProcessKey, error: ScopeError) {
        if error.has_failures() {
            let (process, fault) = (self.label_of(key), error.into_fault());
            self.fail(self.home(key), Item { process, fault });
        }
    }

    /// `None` only for a process whose frame has gone, or that never had one.
    pub(super) fn label_of(&self, key: ProcessKey) -> Option<Label> {
        let process = &self.processes[key];
        match &process.task {
            Some(task) => Some(task.label()),
            None if process.flags.contains(Flags::FRAMELESS) => None,
            None => running_label(),
        }
    }

    /// Keeps the error of a cleanup that ran behind an `Err`.
    pub(crate) fn keep_late(&mut self, key: ProcessKey, fault: Fault) {
        self.notes_of(key).rare().late.push(fault.in_cleanup());
        self.processes[key].flags |= Flags::LATE;
    }

    fn take_late(&mut self, key: ProcessKey) -> Vec<Fault> {
        let flags = &mut self.processes[key].flags;
        if !flags.contains(Flags::LATE) {
            return Vec::new();
        }
        *flags -= Flags::LATE;
        mem::take(&mut self.notes_of(key).rare().late)
    }

    /// Sends to the hook the late errors whose `Err` was handled.
    pub(super) fn report_late(&mut self, key: ProcessKey) {
        let process = self.label_of(key);
        let item = |fault| Item {
            process: process.clone(),
            fault,
        };
        let items = self.take_late(key).into_iter().map(item).collect();
        let scope = self.scopes[self.home(key)].label.clone();
        self.chores
            .push(Chore::Report(ScopeError::new(scope, Ending::Failed, items)));
    }
}

/// Errors that a primitive holds while it waits. If it is stopped there, they pass to its scope.
#[derive(Default)]
pub(crate) struct Unreceived(pub(crate) Vec<ScopeError>);

impl Drop for Unreceived {
    fn drop(&mut self) {
        for error in self.0.drain(..) {
            super::with_running(|state, key| state.pass_up(key, error));
        }
    }
}
