//! Each failure is heard once, and each scope gives the right result (rules 5, 15 to 18 and 35).

use shajara::Exit;

use super::{Id, Kind, Shadow};

pub(super) struct Failure {
    scope: Id,
    is_panic: bool,
    in_cleanup: bool,
    heard: bool,
    /// A success of `any!`, or a handler's answer, may discard it.
    excused: bool,
}

/// What a primitive gave.
pub enum Outcome {
    /// The processes whose values they are.
    Values(Vec<Id>),
    TimedOut,
    Failed(Vec<Id>),
}

impl Shadow {
    /// The process makes an error, or is about to panic. Gives the failure's number.
    pub fn raise(&mut self, id: Id, is_panic: bool) -> Id {
        let (scope, heard, excused) = (self.processes[id].scope, false, false);
        self.failures.push(Failure {
            in_cleanup: self.is_cleanup(id),
            scope,
            is_panic,
            heard,
            excused,
        });
        self.taint(id);
        if is_panic {
            self.processes[id].quit = true;
            let places = self.processes[id].stack.iter();
            (self.exits).extend(places.map(|&(place, _)| (place, Exit::Panicked)));
            self.fail(id);
        }
        self.failures.len() - 1
    }

    /// The process holds an `Err` that it will end with.
    pub fn doom(&mut self, id: Id) {
        self.processes[id].doomed = true;
    }

    /// The process may fail its scope from now on.
    pub fn taint(&mut self, id: Id) {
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

    fn is_cleanup(&self, id: Id) -> bool {
        self.processes[id].cleaning > 0 || self.processes[id].shielded
    }

    /// The process has failed its scope.
    pub(super) fn fail(&mut self, id: Id) {
        self.taint(id);
        let home = self.home(id);
        let primitive = self.contest(home).filter(|&(_, kind)| kind != Kind::Any);
        for scope in [home].into_iter().chain(primitive.map(|(scope, _)| scope)) {
            self.scopes[scope].barred = true;
            self.stop(scope);
        }
    }

    /// The program has handled these, or the hook has been given them.
    pub fn receive(&mut self, failures: &[Id]) {
        for &failure in failures {
            let again = std::mem::replace(&mut self.failures[failure].heard, true);
            self.require(!again, "rule 17: a failure was heard twice");
        }
    }

    pub fn excuse(&mut self, failures: &[Id]) {
        for &failure in failures {
            self.failures[failure].excused = true;
        }
    }

    /// `retry!` has shown a try's error to `when`.
    pub fn check_retriable(&mut self, failures: &[Id], canceled: bool) {
        self.require(
            !canceled && !self.has_final(failures),
            "rule 35: a panic, a failed cleanup or a cancellation was up for a retry",
        );
    }

    /// `retry!` has given a try's error without asking `when`.
    pub fn check_final(&mut self, caller: Id, failures: &[Id], canceled: bool) {
        let child = self.processes[caller].child;
        let forced = child.is_some_and(|child| self.was_forceable(child));
        self.require(
            canceled || self.has_final(failures) || self.cleanup_tainted || forced,
            "rule 35: an ordinary failure was not retried",
        );
    }

    fn has_final(&self, failures: &[Id]) -> bool {
        let is_final = |&id: &Id| self.failures[id].is_panic || self.failures[id].in_cleanup;
        failures.iter().any(is_final)
    }

    pub(super) fn has_panicked(&self) -> bool {
        self.failures.iter().any(|failure| failure.is_panic)
    }

    /// The caller has been given the outcome of its child scope.
    pub fn converged(&mut self, caller: Id, outcome: &Outcome) {
        self.go_on(caller);
        let child = self.close_child(caller).unwrap();
        self.excuse_losers(child);
        let mut carried: &[Id] = &[];
        match outcome {
            Outcome::Values(values) => {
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
                self.require(
                    self.has_expired(child),
                    "rule 13: a scope timed out with no cause",
                );
                self.require(
                    self.scopes[child].may_be_cut || self.scopes[child].saw_signal,
                    "rule 13: a timeout dropped the value of work that it did not cut short",
                );
            }
            Outcome::Failed(failures) => {
                let has_cause = self.scopes[child].tainted || self.was_forceable(child);
                self.require(has_cause, "rule 16: a scope failed with no cause");
                carried = failures;
            }
        }
        // A handler's scope comes after that of the `resumable!`.
        for scope in 0..self.scopes.len() {
            if self.scopes[scope].caller == Some(caller) && !self.scopes[scope].accounted {
                self.scopes[scope].accounted = true;
                self.check_failures_are_in(scope, carried);
            }
        }
    }

    /// The caller was stopped instead, so any failure passes to its own scope.
    pub(super) fn unreceived(&mut self, caller: Id, child: Id) {
        self.excuse_losers(child);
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

    fn is_within(&self, scope: Id, outer: Id) -> bool {
        self.ancestry(scope).any(|scope| scope == outer)
    }

    fn excuse_losers(&mut self, child: Id) {
        if self.scopes[child].kind == Kind::Any && self.has_winner(child) {
            for id in 0..self.failures.len() {
                let Failure {
                    scope,
                    is_panic,
                    in_cleanup,
                    ..
                } = self.failures[id];
                self.failures[id].excused |=
                    !is_panic && !in_cleanup && self.is_within(scope, child);
            }
        }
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
