//! What becomes of an error that is retried, answered, outrun or dropped (rules 17, 22 and 35).

use super::{Id, Kind, Process, Scope, Shadow};

impl Shadow {
    /// The program has listed these.
    pub fn mark_read(&mut self, failures: &[Id]) {
        for &failure in failures {
            self.failures[failure].read = true;
        }
    }

    /// The program drops the error that holds these. Only the unread failed cleanups go to the hook.
    pub fn drop_unread(&mut self, failures: &[Id]) {
        for &id in failures {
            let failure = &self.failures[id];
            // A forced drop does not run as cleanup, even where it drops some.
            if self.is_forceable(failure.scope) || failure.read_early {
                self.failures[id].excused = true;
            } else if failure.read || !failure.in_cleanup {
                self.receive(&[id]);
            }
        }
    }

    /// The process enters a call whose `Err` it will handle.
    pub fn begin_try(&mut self, id: Id) {
        self.processes[id].trying += 1;
    }

    /// It has handled that `Err`, if any, which listed these failures. Those behind it must still be heard.
    pub fn end_try(&mut self, id: Id, listed: &[Id]) {
        self.require_running(id);
        self.receive(listed);
        let Process { trying, behind, .. } = &mut self.processes[id];
        for (_, failure) in behind.extract_if(.., |(depth, _)| depth == trying) {
            let failure = &mut self.failures[failure];
            failure.is_untraced = true;
            if failure.is_panic && !failure.heard {
                // It may follow the next `Err` whose source the macro cannot see, and make that final.
                self.trace.end();
            }
        }
        *trying -= 1;
    }

    /// The process holds the `Err` of an async routine, whose scope had these failures.
    pub fn hold_behind(&mut self, id: Id, failures: &[Id]) {
        for &failure in failures {
            self.failures[failure].is_untraced |= self.is_cleanup(id);
        }
        let Process { trying, behind, .. } = &mut self.processes[id];
        behind.extend(failures.iter().map(|&failure| (*trying, failure)));
    }

    /// A retry or a handler's answer is to handle this error. Each failed cleanup behind its `cause`
    /// must still be heard.
    pub fn dismiss(&mut self, failures: &[Id], cause: Option<Id>) {
        for &id in failures {
            let forceable = self.is_forceable(self.failures[id].scope);
            let failure = &mut self.failures[id];
            failure.excused |= Some(id) == cause || !failure.in_cleanup || forceable;
        }
    }

    /// `retry!` has shown a try's error to `when`.
    pub fn check_shown(&mut self, failures: &[Id], canceled: bool) {
        self.require(
            !canceled && !self.has_panic(failures),
            "rule 35: `when` was asked about a panic or a cancellation",
        );
    }

    /// `retry!` has given a try's error without asking its `when`.
    pub fn check_not_shown(&mut self, failures: &[Id], canceled: bool) {
        self.require(
            canceled || self.has_panic(failures),
            "rule 35: `when` was not asked about an error",
        );
    }

    /// A `retry!` with no `when` is to try again.
    pub fn check_retried(&mut self, failures: &[Id]) {
        self.require(
            !self.has_final(failures),
            "rule 35: a panic or a failed cleanup was retried",
        );
    }

    /// A `retry!` with no `when` has given a try's error, although it had a delay left.
    pub fn check_not_retried(&mut self, caller: Id, failures: &[Id], canceled: bool) {
        let child = self.processes[caller].child.unwrap();
        self.require(
            canceled || self.has_final(failures) || self.may_hide_a_final(child),
            "rule 35: an ordinary failure was not retried",
        );
    }

    /// An `any!` has given an error with these failures.
    pub(super) fn check_no_winner(&mut self, any: Id, failures: &[Id]) {
        let arms = Vec::from_iter(self.arms(any).into_iter().map(|arm| &self.scopes[arm]));
        let has_won = |arm: &&Scope| !(arm.tainted || arm.cut || arm.saw_signal);
        // A winner that fails in its cleanup has cancelled the others by then.
        let may_have_won_and_failed =
            |arm: &&Scope| arm.tainted && self.processes[arm.entry.unwrap()].valued;
        self.require(
            !arms.iter().any(has_won)
                || arms.iter().any(may_have_won_and_failed)
                || self.has_final(failures)
                || self.may_hide_a_final(any),
            "rule 17: an `Err` of a loser outweighed the winner of an `any!`",
        );
    }

    pub(super) fn excuse_losers(&mut self, child: Id) {
        if self.scopes[child].kind == Kind::Any && self.has_winner(child) {
            for id in 0..self.failures.len() {
                self.failures[id].excused |=
                    !self.has_final(&[id]) && self.is_within(self.failures[id].scope, child);
            }
        }
    }

    fn has_panic(&self, failures: &[Id]) -> bool {
        failures.iter().any(|&id| self.failures[id].is_panic)
    }

    fn has_final(&self, failures: &[Id]) -> bool {
        self.has_panic(failures) || failures.iter().any(|&id| self.failures[id].in_cleanup)
    }

    /// Whether the scope's error may hold a failed cleanup that has no number.
    fn may_hide_a_final(&self, outer: Id) -> bool {
        let mut subtree = (outer..self.scopes.len()).filter(|&scope| self.is_within(scope, outer));
        subtree.any(|scope| self.scopes[scope].cleanup_passed_up || self.is_forceable(scope))
    }
}
