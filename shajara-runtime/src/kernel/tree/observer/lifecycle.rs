//! Turns each step in the life of a scope or a process into an event.

use std::mem;

use super::{Activity, End, Event, Observer, Role, emit};
use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::error::ScopeError;
use crate::kernel::task::{ProcessKey, ScopeKey};
use crate::kernel::tree::schedule::poll_flags;
use crate::kernel::tree::{ArmMode, Cause, Flags, Origin, ScopeKind, State};

impl State {
    /// Gives a journal to a tree that has started, in place of any that it has, and tells the new
    /// journal alone of all that is open.
    pub(crate) fn adopt_journal(&mut self, journal: Arc<dyn Observer>, running: ProcessKey) {
        self.promote_emitters();
        self.give_all_scopes();
        let mut others = mem::replace(&mut self.observers, vec![journal]);
        others.retain(|it| !it.is_journal());
        let mut scopes = vec![self.root];
        while let Some(scope) = scopes.pop() {
            for member in Vec::from_iter(self.list(self.scopes[scope].members)) {
                self.promote(member);
            }
            self.scopes[scope].inherited.flags |= Flags::OBSERVED;
            self.observe_scope(scope);
            let lists = [self.scopes[scope].members, self.scopes[scope].daemons];
            for key in Vec::from_iter(lists.into_iter().flat_map(|list| self.list(list))) {
                scopes.extend(self.child(key));
                let flags = self.processes[key].flags;
                if flags.contains(Flags::FRAMELESS) {
                    continue;
                }
                self.processes[key].flags |= Flags::OBSERVED;
                let role = match flags {
                    _ if flags.contains(Flags::ENTRY) => Role::Entry,
                    _ if flags.contains(Flags::DAEMON) => Role::Daemon,
                    _ => Role::Spawned,
                };
                self.observe_process(key, role);
                if key == running {
                    self.observe_running(key, None);
                } else if !flags.contains(Flags::QUEUED) {
                    self.observe_suspension(key, flags);
                }
            }
        }
        self.observers.append(&mut others);
    }

    #[cold]
    pub(crate) fn observe_item(&mut self, entry: ProcessKey, index: usize) {
        self.emit(Event::Item(self.scope_id(self.scope_of(entry)), index));
    }

    #[cold]
    pub(in crate::kernel::tree) fn observe_scope(&mut self, key: ScopeKey) {
        if self.visible_scope(key) != key {
            return;
        }
        let has_frame = |&key: &ProcessKey| !self.processes[key].flags.contains(Flags::FRAMELESS);
        let caller = self.scopes[key].caller.filter(has_frame);
        let caller = caller.map(|caller| self.process_id(caller));
        let parent = match (self.parent(key), &self.origin) {
            (Some(parent), _) => Some((self.scope_id(parent), caller)),
            (None, origin) => origin.as_ref().map(Origin::parent),
        };
        let label = self.scopes[key].label.clone();
        self.emit(Event::ScopeOpened(self.scope_id(key), &label, parent));
    }

    #[cold]
    pub(in crate::kernel::tree) fn observe_process(&mut self, key: ProcessKey, role: Role) {
        let label = self.label_of(key).expect("a new process has a frame");
        let (id, scope) = (self.process_id(key), self.scope_id(self.scope_of(key)));
        self.emit(Event::ProcessCreated(id, &label, scope, role));
    }

    /// Tells that the process runs: the cleanup of `defer`, or else its own code.
    #[cold]
    pub(crate) fn observe_running(&mut self, key: ProcessKey, defer: Option<&'static Site>) {
        let (activity, cleaning) = (Activity::Running(defer), defer.is_some());
        self.emit(Event::ProcessIs(self.process_id(key), activity, cleaning));
    }

    #[cold]
    pub(in crate::kernel::tree) fn observe_suspension(&mut self, key: ProcessKey, flags: Flags) {
        if flags.contains(Flags::RESULT_PENDING) {
            // Its thin child scope has been promoted and has ended, so this is no new wait.
            return;
        }
        let activity = match (self.child(key), self.mark_of(key)) {
            (Some(_), _) => Activity::WaitingForChild,
            (None, None) if self.waits_for_arms(key) => Activity::WaitingForChild,
            (None, mark) => Activity::Waiting(mark),
        };
        let cleaning = flags.contains(Flags::CLEANING);
        self.emit(Event::ProcessIs(self.process_id(key), activity, cleaning));
        if flags.contains(Flags::HAS_CALLS)
            && let Some(calls) = self.calls.get(key)
        {
            let event = Event::Calls(self.process_id(key), calls);
            emit(&self.observers, event, self.now, &mut self.deferred);
        }
    }

    #[cold]
    pub(in crate::kernel::tree) fn observe_move(&mut self, group: ScopeKey, to: ScopeKey) {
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
    pub(in crate::kernel::tree) fn observe_cancel(&mut self, key: ProcessKey, cause: Cause) {
        // A process that has failed is marked with the rest of its scope, but is not stopped by that.
        if !self.processes[key].flags.contains(Flags::FAILED) {
            self.emit(Event::ProcessCanceled(self.process_id(key), cause));
        }
    }

    #[cold]
    pub(in crate::kernel::tree) fn observe_end(
        &mut self,
        key: ProcessKey,
        flags: Flags,
        with_value: bool,
    ) {
        let end = match self.scopes[self.processes[key].scope].stop {
            _ if flags.contains(Flags::FAILED) => End::Failed,
            _ if with_value => End::Done,
            Some(Cause::Timeout) => End::TimedOut,
            _ => End::Canceled,
        };
        self.emit(Event::ProcessEnded(self.process_id(key), end));
    }

    #[cold]
    pub(in crate::kernel::tree) fn observe_closing(&mut self, key: ScopeKey, cause: Cause) {
        let site = match cause {
            Cause::Cancel => poll_flags::last_mark(),
            Cause::Timeout => Some(self.scopes[key].label.site),
            _ => None,
        };
        if self.visible_scope(key) == key {
            self.emit(Event::ScopeClosing(self.scope_id(key), cause, site));
        }
    }

    /// How a scope that converges with `error` has ended.
    pub(in crate::kernel::tree) fn end_of(&self, key: ScopeKey, error: Option<&ScopeError>) -> End {
        // The error holds neither an arm's failures, which have gone straight to its primitive, nor
        // the `Err` of an async routine.
        let has_failed = || {
            self.scopes[key]
                .cold
                .as_ref()
                .is_some_and(|it| it.has_failed)
        };
        match error {
            None => End::Done,
            Some(_) if has_failed() || self.scopes[key].stop == Some(Cause::Failure) => End::Failed,
            Some(error) if error.is_timeout() => End::TimedOut,
            Some(error) if error.is_canceled() => End::Canceled,
            Some(_) => End::Failed,
        }
    }

    #[cold]
    pub(in crate::kernel::tree) fn observe_convergence(
        &mut self,
        key: ScopeKey,
        error: Option<&ScopeError>,
    ) {
        let end = self.end_of(key, error);
        if let Some(error) = error
            && let ScopeKind::Arm { mode, .. } = self.scopes[key].kind
            && mode == ArmMode::Alone
        {
            self.observe_item_error(key, error);
        }
        if self.visible_scope(key) == key {
            self.emit(Event::ScopeEnded(self.scope_id(key), end));
        }
    }
}
