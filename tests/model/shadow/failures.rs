//! Each failure is heard once, and each scope gives the right result (rules 5, 15 to 18 and 37).

use shajara::Exit;

use super::trace::Event;
use super::{Id, Kind, Shadow, Unstarted};

pub(super) struct Failure {
    pub scope: Id,
    pub is_panic: bool,
    pub in_cleanup: bool,
    /// A process that was cancelled before its first poll met it, so it may fail no scope.
    pub is_for_hook: bool,
    /// The program has listed it in a `ScopeError`.
    pub read: bool,
    /// It was listed before cleanup passed it up, which may or may not count as reading a failed cleanup.
    pub read_early: bool,
    /// Which error lists it next may depend on the spelling. Unlike a `branch!`, an async routine sends the
    /// failures behind its `Err` to the hook if that is handled, and cleanup passes them up unmarked.
    pub is_untraced: bool,
    pub heard: bool,
    /// A success of `any!`, a retry or a handler's answer may discard it.
    pub excused: bool,
}

/// What a primitive gave.
pub enum Outcome {
    /// The processes whose values they are.
    Values(Vec<Id>),
    TimedOut,
    Failed(Vec<Id>),
    /// An error that the program has not listed. It must hold each failure that has not been heard.
    Unlisted,
}

impl Shadow {
    /// The process makes an error, or is about to panic. Gives the failure's number.
    pub fn raise(&mut self, id: Id, is_panic: bool) -> Id {
        self.note(id, Event::Raise(self.failures.len()));
        self.require(
            is_panic || !self.processes[id].unwinding || self.processes[id].cleaning > 0,
            "rules 9 and 34: a process went on after it had begun to unwind",
        );
        let is_for_hook = !is_panic && self.unstarted(id) == Unstarted::Yes;
        self.failures.push(Failure {
            scope: self.processes[id].scope,
            is_panic,
            in_cleanup: self.is_cleanup(id),
            is_for_hook,
            read: false,
            read_early: false,
            is_untraced: false,
            heard: false,
            excused: false,
        });
        if !is_for_hook {
            self.taint_unless_handled(id);
        }
        if is_panic {
            self.processes[id].quit = true;
            let places = self.processes[id].stack.iter();
            (self.exits).extend(places.map(|&(place, _)| (place, Exit::Panicked)));
            self.fail(id);
        }
        self.failures.len() - 1
    }

    /// The process returns the error of a child scope, with these failures.
    pub fn pass_up(&mut self, id: Id, failures: &[Id]) {
        self.taint_unless_handled(id);
        if self.is_cleanup(id) {
            self.mark_as_cleanup(id, failures);
        }
    }

    fn mark_as_cleanup(&mut self, id: Id, failures: &[Id]) {
        self.scopes[self.processes[id].scope].cleanup_passed_up |= failures.is_empty();
        for &failure in failures {
            let failure = &mut self.failures[failure];
            failure.read_early |= failure.read && !failure.in_cleanup;
            (failure.in_cleanup, failure.is_untraced) = (true, true);
        }
    }

    /// The process holds an `Err` that it will end with, unless it holds one already.
    pub fn doom(&mut self, id: Id, failures: Vec<Id>) {
        self.processes[id].returns.get_or_insert(failures);
    }

    /// That `Err` is about to leave the block of a `defer!` in the process's routine.
    pub fn fail_before_cleanup(&mut self, id: Id) {
        let process = &self.processes[id];
        if !process.is_called && process.unstarted == Unstarted::No {
            self.fail(id);
        }
    }

    pub(super) fn fail_if_doomed(&mut self, id: Id) {
        let process = &self.processes[id];
        let Some(failures) = &process.returns else {
            return;
        };
        let cause = failures.first().map(|&it| &self.failures[it]);
        let may_be_of_body = cause.is_some_and(|it| process.shielded || !it.in_cleanup);
        match process.unstarted {
            Unstarted::Yes if cause.is_some_and(|it| it.is_for_hook) => {}
            Unstarted::Maybe if may_be_of_body => self.stop_unless_unstarted(id),
            _ => self.fail(id),
        }
    }

    /// A cleanup's `Err` fails the scope if its block was being cancelled, whoever would handle it.
    fn taint_unless_handled(&mut self, id: Id) {
        if self.processes[id].trying == 0 || self.processes[id].cleaning > 0 {
            self.taint(id);
        }
    }

    /// The process may fail its scope from now on.
    pub(super) fn taint(&mut self, id: Id) {
        let home = self.home(id);
        self.scopes[home].tainted = true;
        self.cleanup_tainted |= self.is_cleanup(id);
        if let Some((primitive, _)) = self.contest(home) {
            self.scopes[primitive].tainted = true;
        }
        if let (Kind::Flow, Some(reading)) = (self.scopes[home].kind, self.scopes[home].parent) {
            self.scopes[reading].tainted = true;
        }
    }

    pub(super) fn is_cleanup(&self, id: Id) -> bool {
        self.processes[id].cleaning > 0 || self.processes[id].shielded
    }

    /// The process has failed its scope.
    pub(super) fn fail(&mut self, id: Id) {
        self.taint(id);
        let home = self.home(id);
        self.fail_scope(home);
        if let Some(primitive) = self.fails_with(home) {
            self.fail_scope(primitive);
        }
    }

    pub(super) fn fail_scope(&mut self, scope: Id) {
        self.scopes[scope].barred = true;
        self.spread_failure(scope);
        self.stop(scope);
    }

    /// The combinator that fails if this scope does.
    pub(super) fn fails_with(&self, arm: Id) -> Option<Id> {
        let (primitive, kind) = self.contest(arm)?;
        (kind != Kind::Any).then_some(primitive)
    }

    /// The program has handled these, or the hook has been given them.
    pub fn receive(&mut self, failures: &[Id]) {
        for &failure in failures {
            let again = std::mem::replace(&mut self.failures[failure].heard, true);
            self.require(!again, "rule 17: a failure was heard twice");
        }
    }

    /// An awaited async routine has given a value, or an error that lists these failures.
    pub fn check_own_error(&mut self, entry: Id, listed: &[Id]) {
        let process = &self.processes[entry];
        let has_returned = !(process.quit || process.unwinding || self.is_forceable(process.scope));
        self.require(
            !has_returned || process.returns.as_ref().is_none_or(|own| own == listed),
            "rule 37: an async routine's own `Err` did not come back as it was",
        );
    }

    pub(super) fn has_panicked(&self) -> bool {
        self.failures.iter().any(|failure| failure.is_panic)
    }

    /// The caller has been given the outcome of its child scope. Returns the failures in it.
    pub fn converged(&mut self, caller: Id, outcome: &Outcome) -> Vec<Id> {
        self.go_on(caller);
        let child = self.close_child(caller).unwrap();
        self.excuse_losers(child);
        let carried = match outcome {
            Outcome::Values(_) | Outcome::TimedOut => Vec::new(),
            Outcome::Failed(failures) => failures.clone(),
            Outcome::Unlisted => self.unheard(caller),
        };
        match outcome {
            Outcome::Values(values) => {
                self.note(caller, Event::Values(values.clone()));
                self.require(
                    !self.scopes[child].barred && !self.scopes[child].must_be_cut,
                    "rules 13 and 15: a scope that failed or was cut short gave a value",
                );
                self.require(
                    self.may_give(child, values),
                    "rule 8: a scope gave the wrong value",
                );
            }
            Outcome::TimedOut => {
                self.note(caller, Event::TimedOut);
                self.require(
                    self.has_expired(child),
                    "rule 13: a scope timed out with no cause",
                );
                self.require(
                    self.scopes[child].may_be_cut || self.scopes[child].saw_signal,
                    "rule 13: a timeout dropped the value of work that it did not cut short",
                );
            }
            Outcome::Failed(_) | Outcome::Unlisted => {
                let mut failures = self.unheard(caller);
                failures.retain(|&id| !self.failures[id].is_untraced);
                self.note(caller, Event::Failed(failures));
                let has_cause = self.scopes[child].tainted || self.was_forceable(child);
                self.require(has_cause, "rule 16: a scope failed with no cause");
                if self.scopes[child].kind == Kind::Any {
                    self.check_no_winner(child, &carried);
                }
            }
        }
        // A handler's scope comes after that of the `resumable!`.
        for scope in 0..self.scopes.len() {
            if self.scopes[scope].caller == Some(caller) && !self.scopes[scope].accounted {
                self.scopes[scope].accounted = true;
                self.check_failures_are_in(scope, &carried);
            }
        }
        let is_misplaced =
            |&id: &Id| self.failures[id].is_for_hook && !self.is_forceable(self.failures[id].scope);
        self.require(
            !carried.iter().any(is_misplaced),
            "rule 9: the `Err` of a process that was cancelled before its first poll failed a scope",
        );
        carried
    }

    /// The failures that the caller's latest child scopes still owe to somebody.
    fn unheard(&self, caller: Id) -> Vec<Id> {
        let is_latest =
            |scope: Id| self.scopes[scope].caller == Some(caller) && !self.scopes[scope].accounted;
        let is_owed = |&id: &Id| {
            let failure = &self.failures[id];
            !failure.heard && !failure.excused && self.ancestry(failure.scope).any(is_latest)
        };
        (0..self.failures.len()).filter(is_owed).collect()
    }

    /// The caller was stopped instead, so any failure passes to its own scope.
    pub(super) fn unreceived(&mut self, caller: Id, child: Id) {
        self.excuse_losers(child);
        if self.processes[caller].shielded && self.scopes[child].tainted {
            self.mark_as_cleanup(caller, &self.unheard(caller));
        }
        for scope in self
            .scopes
            .iter_mut()
            .filter(|scope| scope.caller == Some(caller))
        {
            scope.accounted = true;
        }
        let forced = self.was_forceable(child);
        let scope = &self.scopes[child];
        let may_have_failed = scope.tainted || forced;
        let whole = |id: Id| {
            !self.scopes[id].cut && !self.scopes[id].saw_signal && self.scopes[id].entry.is_some()
        };
        let is_owed = match scope.kind {
            Kind::Shield => self.processes[scope.entry.unwrap()].started,
            Kind::Awaited if self.unstarted(caller) != Unstarted::No => false,
            _ if scope.tainted || self.has_expired(child) => false,
            // At its limit, `each!` cannot know that it has had its last item.
            Kind::Every { arms, limit } => {
                arms < limit
                    && scope.parts.len() == arms
                    && scope.parts.iter().all(|&arm| whole(arm))
            }
            _ => whole(child),
        };
        self.require(
            !is_owed || forced,
            "rule 5: a finished scope's result was lost",
        );
        if may_have_failed {
            self.taint(caller);
        }
    }

    fn may_give(&self, child: Id, values: &[Id]) -> bool {
        let scope = &self.scopes[child];
        let arms = self
            .arms(child)
            .into_iter()
            .filter(|&arm| !self.scopes[arm].barred);
        let entries: Vec<_> = arms.filter_map(|arm| self.scopes[arm].entry).collect();
        let right = match scope.kind {
            Kind::Every { arms, .. } => values == entries && values.len() == arms,
            Kind::Race | Kind::Any => entries.contains(&values[0]),
            _ => scope.entry == Some(values[0]),
        };
        right && values.iter().all(|&process| self.has_value(process))
    }

    /// Whether anything in the subtree may have been dropped by force.
    pub(super) fn was_forceable(&self, child: Id) -> bool {
        let mut subtree = (child..self.scopes.len()).filter(|&scope| self.is_within(scope, child));
        subtree.any(|scope| self.is_forceable(scope))
    }

    pub(super) fn is_within(&self, scope: Id, outer: Id) -> bool {
        self.ancestry(scope).any(|scope| scope == outer)
    }

    /// Each failure of the subtree that has not been heard must be `carried`, and only once.
    pub(super) fn check_failures_are_in(&mut self, outer: Id, carried: &[Id]) {
        for id in 0..self.failures.len() {
            let Failure {
                scope,
                heard,
                excused,
                ..
            } = self.failures[id];
            if self.is_within(scope, outer) {
                let times = usize::from(heard) + carried.iter().filter(|&&it| it == id).count();
                self.require(times > 0 || excused, "rule 17: a failure was lost");
                self.require(times < 2, "rule 17: a failure was heard twice");
            }
        }
    }
}
