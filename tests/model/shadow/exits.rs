//! What `defer!(|exit| ..)` is told (rule 34).

use shajara::Exit;

use super::{Id, Kind, Shadow};

impl Shadow {
    /// The block that the `defer!` at `place` guards has given a result.
    pub fn leave(&mut self, id: Id, place: Id, is_ok: bool) {
        self.require_running(id);
        let exit = if is_ok { Exit::Done } else { Exit::Failed };
        self.exits.insert(place, exit);
    }

    pub(super) fn check_exit(&mut self, id: Id, place: Id, exit: Exit) {
        let due = self.exits.remove(&place).unwrap_or(Exit::Canceled);
        let (scope, is_exposed) = (self.processes[id].scope, !self.is_cleanup(id));
        match (due, exit) {
            (Exit::Done, Exit::Done) => self.require(
                !(is_exposed && self.scopes[scope].failure_reached),
                "rule 34: a process that a failure had cancelled was told `Done`",
            ),
            (Exit::Done, Exit::Canceled) => {
                self.require(
                    is_exposed && self.failure_may_reach(scope),
                    "rule 34: a block that ended well was told `Canceled`, with no failure",
                );
                self.processes[id].unwinding = true;
            }
            _ => self.require(exit == due, "rule 34: a cleanup was told the wrong exit"),
        }
    }

    /// Marks what a failure of `scope` cancels, even if something else has cancelled it first.
    pub(super) fn spread_failure(&mut self, scope: Id) {
        self.scopes[scope].failure_reached = true;
        let members = (0..self.processes.len())
            .filter(|&id| self.processes[id].scope == scope && !self.processes[id].shielded);
        let children = members
            .filter_map(|id| self.exposed_child(id))
            .filter(|&child| self.scopes[child].kind != Kind::Remote);
        for below in Vec::from_iter(children.chain(self.arms(scope))) {
            self.spread_failure(below);
        }
    }

    fn failure_may_reach(&self, id: Id) -> bool {
        let by_caller = |caller: Id| {
            let process = &self.processes[caller];
            self.exposed_child(caller) == Some(id)
                && !process.shielded
                && self.failure_may_reach(process.scope)
        };
        let scope = &self.scopes[id];
        scope.kind != Kind::Group
            && (self.may_have_failed(id)
                || self.is_forceable(id)
                || scope.caller.is_some_and(by_caller)
                || (self.contest(id)).is_some_and(|(above, _)| self.failure_may_reach(above)))
    }
}
