//! What the tree tells its observers, and its journal in a recording.
//!
//! The tree calls in here only for processes and scopes with the flag `OBSERVED`, so a tree with no
//! observer pays for one test of a word that it has already loaded.

use std::mem;
use std::panic::Location;

use super::arms::ArmMode;
use super::cancel::Cause;
use super::deferred::DeferredAction;
use super::flags::Flags;
use super::schedule::poll_flags;
use super::time::Stamp;
use super::{Outcome, ScopeKind, State, Tree};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::{Label, Line, Site};
use crate::base::sync::{Arc, Weak};
use crate::error::{Account, RawFailure, ScopeError, call_out};
use crate::kernel::task::{ProcessKey, ScopeKey};

/// How many failures of one error a journal is told of, and how many of those with their messages.
const FAILURES_LISTED: usize = 4096;
const FAILURES_DESCRIBED: usize = 64;

/// Is told what happens in a tree. It cannot change the tree.
pub(crate) trait Observer: Send + Sync {
    /// Is called while the tree's state is borrowed, so it must run no user code. The tree drops
    /// what this returns once that is allowed.
    fn observe(&self, event: Event<'_>) -> Option<Box<dyn Send>>;

    /// Is called before each poll of a process. It may run user code.
    fn before_poll(&self, _: ProcessId, _: ScopeId) {}

    /// Is called after that poll, and after the frame's drop if it ended. It may run user code.
    fn after_poll(&self, _: ProcessId) {}

    /// Whether it exits the current `tracing` span after each poll, and enters it for the next.
    fn keeps_spans(&self) -> bool {
        false
    }
}

/// Keeps the events of one tree, for a recording. No method runs user code.
pub(crate) trait Journal: Send + Sync {
    /// Adds an event. `tick` is a time in the driver's current tick, at least for `PollBegan`.
    fn write(&self, event: Event<'_>, tick: Stamp);

    /// Returns the part that holds `process`, for the trees under that process to branch from.
    fn part_of(self: Arc<Self>, process: ProcessId) -> Option<Arc<dyn Journal>>;

    /// Starts the journal of a tree under this one, if there is room.
    fn branch(self: Arc<Self>, placement: Placement) -> Option<Arc<dyn Journal>>;

    /// Adds a failure that has gone to the report hook. The tree may have ended.
    fn add_report(self: Arc<Self>, witness: &Witness, account: &Account);

    /// Whether the recording is the whole program's, and not one run's.
    fn is_of_program(&self) -> bool;

    /// Whether the recording has ended.
    fn is_closed(&self) -> bool;
}

/// Where a recording shows a failure. It travels with the failure, which may be reported from anywhere.
#[derive(Clone)]
pub(crate) struct Witness {
    /// The part of the journal that holds the process.
    pub(crate) journal: Weak<dyn Journal>,
    pub(crate) scope: ScopeId,
    pub(crate) process: Option<ProcessId>,
    /// Where that process, or else the scope, was started.
    pub(crate) site: &'static Site,
}

/// What the host knows of a new tree, and its events do not say.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placement {
    pub(crate) is_virtual: bool,
    pub(crate) owner: Option<LaunchOwner>,
    /// For a tree of `parallel!` or of the option `parallel`: its index, and its primitive's mode.
    pub(crate) item: Option<(usize, ArmMode)>,
}

/// A `Scope`: a number that no other has, and where it was made.
#[derive(Clone, Copy)]
pub(crate) struct LaunchOwner(pub(crate) u64, pub(crate) &'static Location<'static>);

/// How far a failure has got.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Severity {
    /// It is an `Err` that waits for a `defer!`.
    Leaving,
    /// It has failed its scope.
    Scope,
    /// It has come to the scope from one below, without a process passing it on.
    Arrived,
    /// It is a cleanup's, behind an `Err`.
    Behind,
    /// It is the `Err` that an async routine returns.
    Returned,
    /// It is in the final error of a root, or of an item of `serve!`.
    Final,
    /// It has gone to the report hook.
    Reported,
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
    /// The scope is the item with this index. Only a journal is told this, and those below.
    Item(ScopeId, usize),
    /// Holds whether the process is in cleanup.
    PollBegan(ProcessId, bool),
    /// The routines that the process has just suspended in, innermost first.
    Calls(ProcessId, &'a [(&'static Line, &'static Site)]),
    /// An `Err` has reached the `defer!` at the site. It waits there for as long as its account lives.
    Failing(ProcessId, &'a Arc<Account>, &'static Site),
    /// A pool thread begins or ends the work that the process waits for.
    OnThread(ProcessId, bool),
    /// Holds the process that brought the failure, and the site to give if there is no trail.
    Failed(
        ScopeId,
        Option<ProcessId>,
        &'a Account,
        &'static Site,
        Severity,
    ),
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
    /// A recording makes these two of a wait for `blocking!`.
    WaitingForThread(Option<&'static Site>),
    OnThread(Option<&'static Site>),
}

impl State {
    #[inline]
    fn write(&self, event: Event<'_>) {
        if let Some(journal) = &self.journal {
            journal.write(event, self.now);
        }
    }

    /// Gives a journal to a tree that has started, and writes in it all that is open.
    pub(crate) fn adopt_journal(&mut self, journal: Arc<dyn Journal>, running: ProcessKey) {
        self.journal = Some(journal);
        let observers = mem::take(&mut self.observers);
        let mut scopes = vec![self.root];
        while let Some(scope) = scopes.pop() {
            self.scopes[scope].inherited.flags |= Flags::OBSERVED;
            self.observe_scope(scope);
            let lists = [self.scopes[scope].members, self.scopes[scope].daemons];
            for key in Vec::from_iter(lists.into_iter().flat_map(|list| self.list(list))) {
                scopes.extend(self.child(key));
                let flags = self.processes[key].flags;
                if flags.intersects(Flags::FRAMELESS | Flags::PROXY) {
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
                    self.observe_activity(key, Activity::Running(None), false);
                } else if !flags.contains(Flags::QUEUED) {
                    self.observe_suspension(key, flags);
                }
            }
        }
        self.observers = observers;
    }

    #[cold]
    pub(crate) fn observe_item(&self, entry: ProcessKey, index: usize) {
        self.write(Event::Item(self.scope_id(self.scope_of(entry)), index));
    }

    /// Tells the journal which scope holds a failure that has come from one below.
    pub(super) fn observe_arrival(&self, key: ScopeKey, failure: &RawFailure) {
        // A failure with a witness has just been written, for this scope.
        if self.journal.is_some() && failure.witness().is_none() {
            let (id, site) = (self.scope_id(key), self.scopes[key].label.site);
            self.write(Event::Failed(
                id,
                None,
                &failure.bare_account(),
                site,
                Severity::Arrived,
            ));
        }
    }

    fn witness(&self, scope: ScopeKey, by: Option<ProcessKey>) -> Option<Witness> {
        let (journal, process) = (self.journal.clone()?, by.map(|key| self.process_id(key)));
        let part = match process {
            Some(process) => journal.part_of(process)?,
            None => journal,
        };
        let label = by.and_then(|process| self.label_of(process));
        Some(Witness {
            journal: Arc::downgrade(&part),
            scope: self.scope_id(scope),
            process,
            site: label.map_or(self.scopes[scope].label.site, |label| label.site),
        })
    }

    fn emit(&mut self, event: Event<'_>) {
        self.write(event);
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
        if flags.contains(Flags::HAS_CALLS)
            && let Some(calls) = self.calls.get(key)
        {
            self.write(Event::Calls(self.process_id(key), calls));
        }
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
            Cause::Cancel => poll_flags::last_mark(),
            Cause::Timeout => Some(self.scopes[key].label.site),
            _ => None,
        };
        if self.visible_scope(key) == key {
            self.emit(Event::ScopeClosing(self.scope_id(key), cause, site));
        }
    }

    /// How a scope that converges with `error` has ended.
    pub(super) fn end_of(&self, key: ScopeKey, error: Option<&ScopeError>) -> End {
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
    pub(super) fn observe_convergence(&mut self, key: ScopeKey, error: Option<&ScopeError>) {
        let end = self.end_of(key, error);
        if let (
            Some(error),
            ScopeKind::Arm {
                mode: ArmMode::Alone,
                ..
            },
        ) = (error, self.scopes[key].kind)
        {
            let (id, site) = (self.scope_id(key), self.scopes[key].label.site);
            for failure in error.raw_failures().take(FAILURES_LISTED) {
                self.write(Event::Failed(
                    id,
                    None,
                    &failure.bare_account(),
                    site,
                    Severity::Final,
                ));
            }
        }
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
        failure: &mut RawFailure,
    ) {
        self.write_failure(scope, by, Severity::Scope, || {
            // The witness needs a trail to travel on.
            failure.trail();
            failure.account()
        });
    }

    /// Tells the journal, if there is one, of an `Err` that has reached the `defer!` at `site`.
    pub(crate) fn observe_failing(
        &self,
        site: &'static Site,
        account: &mut dyn FnMut() -> Account,
    ) -> Option<Arc<Account>> {
        self.state.borrow().journal.as_ref()?;
        let (account, state) = (Arc::new(account()), self.state.borrow());
        state.write(Event::Failing(
            state.process_id(self.running.get()),
            &account,
            site,
        ));
        Some(account)
    }

    /// Returns the witness of the running process, or between polls that of the root.
    pub(crate) fn witness(&self) -> Option<Witness> {
        let state = self.state.try_borrow().ok()?;
        let running = self.running.get();
        match state.processes.get(running) {
            Some(_) => state.witness(state.scope_of(running), Some(running)),
            None if state.scopes.contains_key(state.root) => state.witness(state.root, None),
            None => None,
        }
    }

    /// Tells the journal of a failure of the running process that does not reach its scope now.
    pub(crate) fn observe_own_failure(
        &self,
        severity: Severity,
        account: impl FnOnce() -> Account,
    ) {
        let key = self.running.get();
        let scope = self.state.borrow().scope_of(key);
        self.write_failure(scope, Some(key), severity, account);
    }

    /// Calls `account`, which runs user code, only if the tree has a journal.
    fn write_failure(
        &self,
        scope: ScopeKey,
        by: Option<ProcessKey>,
        severity: Severity,
        account: impl FnOnce() -> Account,
    ) {
        if self.state.borrow().journal.is_none() {
            return;
        }
        let (account, state) = (account(), self.state.borrow());
        if let Some(witness) = state.witness(scope, by) {
            let Witness {
                scope,
                process,
                site,
                ..
            } = witness;
            state.write(Event::Failed(scope, process, &account, site, severity));
            if let Some(trail) = &account.trail {
                trail.set_witness(|| witness);
            }
        }
    }

    /// Tells the journal of the failures with which the root has converged.
    #[inline]
    pub(crate) fn observe_outcome(&self, outcome: &Outcome) {
        if let Err(error) = outcome {
            self.observe_error(error);
        }
    }

    #[cold]
    fn observe_error(&self, error: &ScopeError) {
        if self.state.borrow().journal.is_none() {
            return;
        }
        for (number, failure) in error.raw_failures().take(FAILURES_LISTED).enumerate() {
            let account = match number < FAILURES_DESCRIBED {
                true => failure.account(),
                false => failure.bare_account(),
            };
            let (state, site) = (self.state.borrow(), error.site());
            let root = state.scope_id(state.root);
            state.write(Event::Failed(root, None, &account, site, Severity::Final));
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
        if state.journal.is_some() {
            state.stamp();
            state.write(Event::PollBegan(
                state.process_id(key),
                flags.contains(Flags::CLEANING),
            ));
        }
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
