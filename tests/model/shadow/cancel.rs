//! What must have been cancelled, and what may have been (rules 9 to 15).

use std::time::Instant;

use super::trace::Event;
use super::{Id, Kind, Shadow, Unstarted, Wait};

// What must have been.
impl Shadow {
    /// `cancel!()`.
    pub fn cancel(&mut self, id: Id) {
        match self.unstarted(id) {
            // It is a wait, so the process stops ahead of it.
            Unstarted::Yes => return,
            Unstarted::Maybe => return self.stop_unless_unstarted(id),
            Unstarted::No => {}
        }
        let home = self.home(id);
        self.processes[id].quit |= self.is_cleanup(id);
        // In a scope that was cancelled before, it changes nothing.
        let is_first = !self.may_be_stopped(home);
        self.taint(id);
        self.stop(home);
        self.scopes[home].barred |= is_first;
        // A combinator needs its arm's value, so to that this is a failure (rule 18).
        if let Some(primitive) = self.fails_with(home).filter(|_| is_first) {
            self.fail_scope(primitive);
        }
    }

    /// The process stops its scope, unless it was cancelled before its first poll. In that case the
    /// scope has stopped already, if the cause was not the timeout of a resource.
    pub(super) fn stop_unless_unstarted(&mut self, id: Id) {
        self.taint(id);
        if !self.is_overdue(id) {
            self.stop(self.home(id));
        }
    }

    /// `Process::cancel`, or the timeout of a resource.
    pub fn abort(&mut self, id: Id) {
        let is_first = !self.may_stop(id);
        self.processes[id].aborted.get_or_insert(is_first);
        self.kill(id);
    }

    fn kill(&mut self, id: Id) {
        let process = &mut self.processes[id];
        process.canceled = true;
        if let Some(child) = self.exposed_child(id)
            && self.scopes[child].kind != Kind::Remote
        {
            self.stop(child);
        }
    }

    pub(super) fn stop(&mut self, scope: Id) {
        self.scopes[scope].stopped = true;
        for id in 0..self.processes.len() {
            let process = &self.processes[id];
            if process.scope == scope && !process.shielded && !process.ended {
                self.kill(id);
            }
        }
        self.arms(scope).into_iter().for_each(|arm| self.stop(arm));
    }

    /// The child scope that a cancellation of the process would go on into.
    pub(super) fn exposed_child(&self, id: Id) -> Option<Id> {
        let process = &self.processes[id];
        let exposed =
            |&child: &Id| process.cleaning == 0 && self.scopes[child].kind != Kind::Shield;
        process.child.filter(exposed)
    }

    pub(super) fn must_stop(&self, id: Id) -> bool {
        self.processes[id].canceled && self.processes[id].cleaning == 0
    }

    /// With no member left at work, a timeout is off and a race is decided (rule 13).
    pub(super) fn stop_working(&mut self, id: Id) {
        let (scope, now) = (self.processes[id].scope, self.now());
        if !std::mem::take(&mut self.processes[id].working) {
            return;
        }
        self.scopes[scope].working -= 1;
        if self.scopes[scope].working > 0 || self.scopes[scope].stopped {
            return;
        }
        self.scopes[scope]
            .deadline
            .take_if(|deadline| now < *deadline);
        // A `cancel!()` in its cleanup may still take the win away, so the losers are stopped at rest.
        if let Some((any, Kind::Any)) = self.contest(scope) {
            self.scopes[any].won = true;
        }
        if let Some((race, Kind::Race)) = self.contest(scope) {
            let losers = self.arms(race).into_iter().filter(|&arm| arm != scope);
            losers.for_each(|arm| self.stop(arm));
        }
    }

    /// An attempt of `any!` wins once only its cleanup and daemons are left (rule 13).
    pub(super) fn stop_losers_at_rest(&mut self) {
        for id in 0..self.scopes.len() {
            let arm = &self.scopes[id];
            if let Some((any, Kind::Any)) = self.contest(id)
                && arm.working == 0
                && !(arm.stopped || arm.tainted || self.is_forceable(id))
            {
                let losers = self.arms(any).into_iter().filter(|&arm| arm != id);
                losers.for_each(|arm| self.stop(arm));
            }
        }
    }

    pub(super) fn expire(&mut self, is_due: impl Fn(Instant) -> bool) {
        for id in 0..self.scopes.len() {
            let scope = &self.scopes[id];
            if scope.working > 0 && !scope.stopped && scope.deadline.is_some_and(&is_due) {
                self.stop(id);
            }
        }
        for id in 0..self.processes.len() {
            if !self.processes[id].ended && self.processes[id].expires.is_some_and(&is_due) {
                self.abort(id);
            }
        }
    }

    pub(super) fn check_cancellations_at_rest(&mut self) {
        for id in 0..self.scopes.len() {
            let scope = &self.scopes[id];
            let by_caller =
                |caller| self.must_stop(caller) && self.exposed_child(caller) == Some(id);
            if scope.alive > 0
                && !scope.stopped
                && (scope.caller.is_some_and(by_caller) || self.is_released(id))
            {
                self.stop(id);
            }
        }
        for id in 0..self.processes.len() {
            let process = &self.processes[id];
            let is_stuck = match process.wait {
                _ if process.ended => false,
                // The entry of `any!` may be waiting to start an item.
                Some(Wait::Child) => process.child.is_some_and(|child| {
                    self.scopes[child].alive == 0 && self.scopes[child].kind != Kind::Any
                }),
                Some(_) => self.must_stop(id),
                None => true,
            };
            self.require(
                !is_stuck,
                "rules 4 and 10: the clock moved while a process was due a turn",
            );
        }
    }
}

// What may have been.
impl Shadow {
    /// Its wait was dropped.
    pub fn cut_short(&mut self, id: Id) {
        self.note(id, Event::CutShort);
        let process = &self.processes[id];
        let (cleaning, forceable) = (process.cleaning > 0, self.is_forceable(process.scope));
        let allowed = forceable || process.quit || (!cleaning && self.may_stop(id));
        self.require(
            allowed,
            "rules 10 to 13: a process was stopped with no cause",
        );
        match self.processes[id].wait.take() {
            Some(Wait::Send(channel, message)) => self.withdraw(channel, message, forceable),
            Some(Wait::Emit(port, item)) => self.cut_emit_short(id, port, item),
            _ => {}
        }
        self.processes[id].unwinding = true;
        if let Some(child) = self.close_child(id) {
            self.unreceived(id, child);
        }
    }

    pub(super) fn may_stop(&self, id: Id) -> bool {
        let process = &self.processes[id];
        process.canceled
            || self.is_overdue(id)
            || self.is_forceable(process.scope)
            || (!process.shielded && self.may_be_stopped(process.scope))
    }

    /// Whether it is a resource whose timeout has come.
    pub(super) fn is_overdue(&self, id: Id) -> bool {
        let process = &self.processes[id];
        process.tied || process.expires.is_some_and(|expiry| expiry <= self.now())
    }

    /// A shield does not start for a cancellation that has already waited for one.
    pub(super) fn may_refuse(&self, scope: Id) -> bool {
        let scope = &self.scopes[scope];
        scope.kind == Kind::Shield && scope.caller.is_some_and(|caller| self.may_stop(caller))
    }

    pub(super) fn may_be_stopped(&self, id: Id) -> bool {
        self.may_have_failed(id) || self.has_expired(id) || self.may_be_stopped_from_outside(id)
    }

    pub(super) fn may_have_failed(&self, id: Id) -> bool {
        let scope = &self.scopes[id];
        match scope.kind {
            // Only a panic, a cleanup or a loser fails it while it has arms.
            Kind::Any => {
                let in_cleanup = self.cleanup_tainted || self.was_forceable(id);
                (scope.tainted || self.was_forceable(id))
                    && (self.has_panicked() || in_cleanup || scope.won || self.has_winner(id))
            }
            _ => scope.tainted || self.may_inherit_a_failure(id),
        }
    }

    /// Whether a failed child scope has converged under a caller that was cancelled alone (rule 17).
    /// Another thread can see the effect before that caller unwinds and tells the model.
    pub(super) fn may_inherit_a_failure(&self, scope: Id) -> bool {
        let has_failed = |child: Id| self.scopes[child].tainted && self.scopes[child].alive == 0;
        let fails = |own: Id| own == scope || self.contest(own).is_some_and(|it| it.0 == scope);
        self.processes.iter().enumerate().any(|(id, process)| {
            !process.ended
                && (process.canceled || self.is_overdue(id))
                && process.child.is_some_and(has_failed)
                && fails(self.home(id))
        })
    }

    pub(super) fn may_be_stopped_from_outside(&self, id: Id) -> bool {
        let by_caller = |caller| self.exposed_child(caller) == Some(id) && self.may_stop(caller);
        let by_contest = |(primitive, kind)| {
            self.may_be_stopped(primitive)
                || self.scopes[primitive].won
                || (kind == Kind::Any && self.has_winner(primitive))
        };
        self.scopes[id].stopped
            || self.is_forceable(id)
            || self.is_released(id)
            || self.scopes[id].caller.is_some_and(by_caller)
            || self.contest(id).is_some_and(by_contest)
    }

    pub(super) fn has_expired(&self, scope: Id) -> bool {
        self.scopes[scope]
            .deadline
            .is_some_and(|deadline| deadline <= self.now())
    }

    pub(super) fn is_forceable(&self, scope: Id) -> bool {
        let expired = |scope: Id| {
            self.scopes[scope]
                .forceable
                .is_some_and(|from| from <= self.now())
        };
        self.ancestry(scope).any(expired)
    }

    /// Whether an arm has ended with a value.
    pub(super) fn has_winner(&self, primitive: Id) -> bool {
        let won = |arm: Id| {
            self.scopes[arm].alive == 0
                && !self.scopes[arm].barred
                && self.scopes[arm]
                    .entry
                    .is_some_and(|entry| self.has_value(entry))
        };
        self.arms(primitive).into_iter().any(won)
    }

    /// Whether it is the next group or flow to cancel: the other processes have ended, and so have the
    /// newer daemons (rule 12).
    pub(super) fn is_released(&self, id: Id) -> bool {
        let (Kind::Group | Kind::Flow, Some(parent)) =
            (self.scopes[id].kind, self.scopes[id].parent)
        else {
            return false;
        };
        let host = &self.scopes[parent];
        let mut newer = host.parts.iter().filter(|&&part| part > id);
        host.members == 0
            && newer.all(|&group| self.scopes[group].alive == 0)
            && (host.kind != Kind::Group || self.is_released(parent))
    }
}
