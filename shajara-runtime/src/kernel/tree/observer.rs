//! What the tree tells its observers, such as a recorder.
//!
//! The tree calls in here only for processes and scopes with the flag `OBSERVED`, so a tree with no
//! observer pays for one test of a word that it has already loaded.

use super::cancel::Cause;
use super::deferred::DeferredAction;
use super::flags::Flags;
use super::{State, Tree};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::{Label, Site};
use crate::error::{RawFailure, ScopeError, call_out};
use crate::kernel::raw::{ProcessKey, ScopeKey};
use crate::kernel::schedule::signals;

/// Is told what happens in a tree. It cannot change the tree.
pub(crate) trait Observer: Send + Sync {
    /// Is called while the tree's state is borrowed, so it must run no user code. The tree drops
    /// what this returns once that is allowed.
    fn observe(&self, event: Event<'_>) -> Option<Box<dyn Send>>;

    /// Is called when a failure reaches `scope`. It may run user code.
    fn failed(&self, _scope: ScopeId, _by: Option<ProcessId>, _: &RawFailure, _: &'static Site) {}

    /// Is called before each poll of a process. It may run user code.
    fn before_poll(&self, _: ProcessId, _: ScopeId) {}

    /// Is called after that poll, and after the frame's drop if it ended. It may run user code.
    fn after_poll(&self, _: ProcessId) {}

    /// Whether the observer is also attached to the tree's subtrees and launches.
    fn spans_trees(&self) -> bool {
        false
    }

    /// Whether it exits the current `tracing` span after each poll, and enters it for the next.
    fn keeps_spans(&self) -> bool {
        false
    }
}

/// A change in a tree. Daemon groups are not reported as scopes, since users do not see them.
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    /// Holds the parent scope, and the process that waits for the new scope. An arm has no such
    /// process.
    ScopeOpened(ScopeId, &'a Label, Option<(ScopeId, Option<ProcessId>)>),
    /// This may come twice, since a scope that has finished its work can still be cancelled.
    ScopeClosing(ScopeId, Cause, Option<&'static Site>),
    ScopeEnded(ScopeId, End),
    ProcessCreated(ProcessId, &'a Label, ScopeId, Role),
    /// What the process does from now on, and whether that is cleanup.
    ProcessIs(ProcessId, Activity, bool),
    /// `keep` has moved the process to this scope, with the child scope that it waits for, if any.
    ProcessMoved(ProcessId, ScopeId, Option<ScopeId>),
    ProcessCanceled(ProcessId, Cause),
    ProcessEnded(ProcessId, End),
}

/// Why a process is in its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Entry,
    Spawned,
    Daemon,
}

/// How a scope or process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Done,
    Failed,
    Canceled,
    TimedOut,
}

/// What a process is doing.
#[derive(Clone, Copy)]
pub(crate) enum Activity {
    /// Holds the site of the `defer!`, when a cleanup begins.
    Running(Option<&'static Site>),
    Waiting(Option<&'static Site>),
    WaitingForChild,
}

impl State {
    fn emit(&mut self, event: Event<'_>) {
        for observer in &self.observers {
            let leftover = observer.observe(event);
            self.deferred.extend(leftover.map(DeferredAction::Drop));
        }
    }

    #[cold]
    pub(super) fn observe_scope(&mut self, key: ScopeKey) {
        if self.visible_scope(key) != key {
            return;
        }
        let has_frame = |&key: &ProcessKey| !self.processes[key].flags.contains(Flags::FRAMELESS);
        let caller = self.scopes[key].caller.filter(has_frame);
        let caller = caller.map(|caller| self.process_id(caller));
        let parent = match (self.parent(key), &self.origin) {
            (Some(parent), _) => Some((self.scope_id(parent), caller)),
            (None, origin) => {
                (origin.as_ref()).map(|it| (it.scope, it.process.as_ref().map(|it| it.0)))
            }
        };
        let label = self.scopes[key].label.clone();
        self.emit(Event::ScopeOpened(self.scope_id(key), &label, parent));
    }

    #[cold]
    pub(super) fn observe_process(&mut self, key: ProcessKey, role: Role) {
        let label = self.label_of(key).expect("a new process has a frame");
        let (id, scope) = (self.process_id(key), self.scope_id(self.scope_of(key)));
        self.emit(Event::ProcessCreated(id, &label, scope, role));
    }

    #[cold]
    pub(crate) fn observe_activity(&mut self, key: ProcessKey, activity: Activity, cleaning: bool) {
        self.emit(Event::ProcessIs(self.process_id(key), activity, cleaning));
    }

    #[cold]
    pub(super) fn observe_suspension(&mut self, key: ProcessKey, flags: Flags) {
        let activity = match (self.child(key), self.mark_of(key)) {
            (Some(_), _) => Activity::WaitingForChild,
            (None, None) if self.waits_for_arms(key) => Activity::WaitingForChild,
            (None, mark) => Activity::Waiting(mark),
        };
        self.observe_activity(key, activity, flags.contains(Flags::CLEANING));
    }

    #[cold]
    pub(super) fn observe_move(&mut self, group: ScopeKey, to: ScopeKey) {
        for key in Vec::from_iter(self.list(self.scopes[group].members)) {
            let child = self.child(key).map(|child| self.scope_id(child));
            self.emit(Event::ProcessMoved(
                self.process_id(key),
                self.scope_id(to),
                child,
            ));
        }
    }

    #[cold]
    pub(super) fn observe_cancel(&mut self, key: ProcessKey, cause: Cause) {
        // A process that has failed is marked with the rest of its scope, but is not stopped by that.
        if !self.processes[key].flags.contains(Flags::FAILED) {
            self.emit(Event::ProcessCanceled(self.process_id(key), cause));
        }
    }

    #[cold]
    pub(super) fn observe_end(&mut self, key: ProcessKey, flags: Flags, with_value: bool) {
        let end = match self.scopes[self.processes[key].scope].stop {
            _ if flags.contains(Flags::FAILED) => End::Failed,
            _ if with_value => End::Done,
            Some(Cause::Timeout) => End::TimedOut,
            _ => End::Canceled,
        };
        self.emit(Event::ProcessEnded(self.process_id(key), end));
    }

    #[cold]
    pub(super) fn observe_closing(&mut self, key: ScopeKey, cause: Cause) {
        let site = match cause {
            Cause::Cancel => signals::last_mark(),
            Cause::Timeout => Some(self.scopes[key].label.site),
            _ => None,
        };
        if self.visible_scope(key) == key {
            self.emit(Event::ScopeClosing(self.scope_id(key), cause, site));
        }
    }

    /// How a scope that converges with `error` has ended.
    pub(super) fn end_of(&self, key: ScopeKey, error: Option<&ScopeError>) -> End {
        // An arm's failures have gone straight to its primitive, so its error holds none.
        let has_failed = self.scopes[key].stop == Some(Cause::Failure);
        match error {
            None => End::Done,
            Some(error) if error.is_timeout() => End::TimedOut,
            Some(error) if error.is_canceled() && !has_failed => End::Canceled,
            Some(_) => End::Failed,
        }
    }

    #[cold]
    pub(super) fn observe_convergence(&mut self, key: ScopeKey, error: Option<&ScopeError>) {
        let end = self.end_of(key, error);
        if self.visible_scope(key) == key {
            self.emit(Event::ScopeEnded(self.scope_id(key), end));
        }
    }
}

impl Tree {
    pub(super) fn observe_failure(
        &self,
        scope: ScopeKey,
        by: Option<ProcessKey>,
        failure: &RawFailure,
    ) {
        let state = self.state.borrow();
        let label = by.and_then(|process| state.label_of(process));
        let site = label.map_or(state.scopes[scope].label.site, |label| label.site);
        let (scope, by) = (state.scope_id(scope), by.map(|key| state.process_id(key)));
        drop(state);
        for observer in &self.observers {
            observer.failed(scope, by, failure, site);
        }
    }

    /// Runs one poll of a process between its observers' hooks.
    pub(crate) fn observe_poll<R>(
        &self,
        key: ProcessKey,
        flags: Flags,
        poll: impl FnOnce() -> R,
    ) -> R {
        let mut state = self.state.borrow_mut();
        let cleaning = flags.contains(Flags::CLEANING);
        state.observe_activity(key, Activity::Running(None), cleaning);
        let (process, scope) = (state.process_id(key), state.scope_id(state.scope_of(key)));
        drop(state);
        self.observers
            .iter()
            .for_each(|observer| call_out(|| observer.before_poll(process, scope)));
        let result = poll();
        self.observers
            .iter()
            .for_each(|observer| call_out(|| observer.after_poll(process)));
        result
    }
}
