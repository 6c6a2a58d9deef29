//! Which processes start, and how far one runs that was cancelled before its first poll (rules 4 and 9).

use super::trace::Event;
use super::{Id, Kind, Shadow};

/// What a process does at its first poll, if it has been cancelled by then.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum IfCanceled {
    #[default]
    RunsNothing,
    RunsToItsFirstWait,
    /// Its spawner may have been cancelled before its own first poll. If so, it runs nothing.
    Either,
}

/// Whether a process was cancelled before its first poll, and has yet to stop at its first wait.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Unstarted {
    #[default]
    No,
    Maybe,
    Yes,
}

impl Shadow {
    /// Cleanup is exempt: it waits, spawns and fails as it always does.
    pub(super) fn unstarted(&self, id: Id) -> Unstarted {
        match self.processes[id].cleaning {
            0 => self.processes[id].unstarted,
            _ => Unstarted::No,
        }
    }

    /// The process is new, and has been spawned or is a daemon.
    pub(super) fn spawned_by(&mut self, id: Id, spawner: Id) {
        let unstarted = self.unstarted(spawner);
        let process = &mut self.processes[id];
        match unstarted {
            Unstarted::No => process.if_canceled = IfCanceled::RunsToItsFirstWait,
            Unstarted::Maybe => process.if_canceled = IfCanceled::Either,
            Unstarted::Yes => (process.canceled, process.aborted) = (true, Some(false)),
        }
    }

    pub fn start(&mut self, id: Id) {
        let process = &self.processes[id];
        let scope = &self.scopes[process.scope];
        let is_released =
            scope.kind == Kind::Group && !process.shielded && self.is_released(process.scope);
        let canceled = process.canceled || is_released;
        let unstarted = match (process.if_canceled, scope.caller) {
            (IfCanceled::RunsNothing, Some(caller)) if scope.kind == Kind::Awaited => {
                self.unstarted(caller)
            }
            (IfCanceled::RunsNothing, _) => Unstarted::No,
            _ if canceled => Unstarted::Yes,
            _ if self.may_stop(id) => Unstarted::Maybe,
            _ => Unstarted::No,
        };
        if unstarted != Unstarted::No && scope.entry == Some(id) {
            // A `branch!` would have run nothing.
            self.trace.end();
        }
        self.note(id, Event::Start);
        self.require(
            !canceled || unstarted != Unstarted::No,
            "rule 9: a cancelled process started",
        );
        let process = &mut self.processes[id];
        (process.started, process.unstarted) = (true, unstarted);
        process.canceled = canceled;
    }

    /// A wait of the process has ended by itself.
    pub(super) fn pass_wait(&mut self, id: Id) {
        let unstarted = self.unstarted(id);
        self.require(
            unstarted != Unstarted::Yes,
            "rule 9: a process that was cancelled before its first poll got past a wait",
        );
        if unstarted == Unstarted::Maybe {
            self.processes[id].unstarted = Unstarted::No;
        }
    }

    /// The process is ending.
    pub(super) fn check_how_far_it_ran(&mut self, id: Id) {
        let process = &self.processes[id];
        let (scope, forceable) = (process.scope, self.is_forceable(process.scope));
        if process.started {
            let has_reason =
                process.valued || process.doomed() || process.quit || process.unwinding;
            return self.require(
                has_reason || forceable,
                "rule 9: a process stopped where there is no wait",
            );
        }
        let is_entry = self.scopes[scope].entry == Some(id);
        let is_awaited = self.scopes[scope].kind == Kind::Awaited && is_entry;
        let is_unstarted = |caller| self.unstarted(caller) == Unstarted::Yes;
        let must_run = process.if_canceled == IfCanceled::RunsToItsFirstWait
            || is_awaited && self.scopes[scope].caller.is_some_and(is_unstarted);
        let may_be_dropped = process.if_canceled == IfCanceled::Either;
        let was_pulled = match self.contest(scope) {
            Some((_, Kind::Any)) => is_entry,
            Some((_, Kind::Every { limit, .. })) => is_entry && limit < usize::MAX,
            _ => false,
        };
        self.require(
            may_be_dropped || self.may_stop(id) || self.may_refuse(scope),
            "rule 4: a process never started",
        );
        self.require(
            !must_run || forceable,
            "rule 9: a process did not run to its first wait",
        );
        self.require(!was_pulled, "rule 5: an item was taken and never started");
    }
}
