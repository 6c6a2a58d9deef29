//! A flow reads nothing ahead, loses and repeats no item, and ends only well or for cleanup (rules 30 to 32).
//!
//! The shadow has no process for a flow's source daemon. The flow's scope is instead the oldest part of the
//! reader's, and is released as a daemon's group is.

use std::collections::VecDeque;

use super::{Id, Kind, Shadow, Wait};

#[derive(Default)]
pub(super) struct Port {
    /// The flow's scope, and the entry of the reader's.
    scope: Id,
    reader: Id,
    /// The reader has asked for an item, and has not had it.
    asked: bool,
    /// The items that have not been read, oldest first, each with whether its emitter still waits.
    offered: VecDeque<(Id, bool)>,
    read: Vec<Id>,
}

impl Port {
    /// Whether the item has been read, and the next has been asked for.
    fn is_past(&self, item: Id) -> bool {
        self.read.contains(&item) && (self.asked || self.read.last() != Some(&item))
    }

    fn was_asked(&self) -> bool {
        self.asked || !self.read.is_empty()
    }

    fn has_emitter(&self) -> bool {
        self.offered.iter().any(|&(_, waits)| waits)
    }
}

impl Shadow {
    /// Returns the port of a new flow, whose reader is this entry.
    pub fn add_flow(&mut self, reader: Id) -> Id {
        let scope = self.add_scope(self.processes[reader].scope, Kind::Flow);
        self.ports.push(Port {
            scope,
            reader,
            ..Port::default()
        });
        self.ports.len() - 1
    }

    /// Returns the flow's entry, which waits for the first ask.
    pub fn add_source(&mut self, port: Id) -> Id {
        let source = self.add_entry(self.ports[port].scope);
        self.processes[source].is_called = true;
        self.wait(source, Wait::FirstAsk(port));
        source
    }

    pub fn start_flow(&mut self, port: Id) {
        self.go_on(self.scopes[self.ports[port].scope].entry.unwrap());
        let asked = self.ports[port].was_asked();
        self.require(asked, "rule 30: a flow started before it was asked");
    }

    /// An `emit!` begins.
    pub fn offer(&mut self, port: Id, item: Id) {
        self.ports[port].offered.push_back((item, true));
    }

    /// The `emit!` has returned.
    pub fn emitted(&mut self, id: Id, port: Id, item: Id) {
        self.go_on(id);
        let Port { asked, read, .. } = &self.ports[port];
        let may_be_delivered = *asked || read.contains(&item);
        let mut scopes = self.ancestry(self.processes[id].scope);
        let may_have_timed_out = scopes.any(|scope| self.has_expired(scope));
        drop(scopes);
        if !(may_be_delivered && may_have_timed_out) {
            let allowed = self.ports[port].is_past(item) || self.may_be_closed(port);
            self.require(allowed, "rule 31: `emit!` returned before the next ask");
            self.require(!self.must_stop(id), "rule 31: a cancelled emitter went on");
        }
        self.retract(port, item);
    }

    /// The `emit!` was dropped. A timeout may do that only if the item has not been delivered.
    pub(super) fn cut_emit_short(&mut self, id: Id, port: Id, item: Id) {
        let (process, scope) = (&self.processes[id], self.processes[id].scope);
        let has_other_cause = process.aborted.is_some()
            || self.scopes[scope].tainted
            || self.may_inherit_a_failure(scope)
            || self.is_forceable(scope)
            || self.may_be_closed(port)
            || self.scopes[scope].caller.is_none_or(|it| self.may_stop(it));
        self.require(
            has_other_cause || !self.ports[port].read.contains(&item),
            "rule 31: a timeout cut short an `emit!` whose item had been taken",
        );
        self.retract(port, item);
    }

    /// The `emit!` is over. Its item can have been handed over only if one was asked for.
    fn retract(&mut self, port: Id, item: Id) {
        let Port { offered, asked, .. } = &mut self.ports[port];
        offered.retain_mut(|(other, waits)| {
            *waits &= *other != item;
            *other != item || *asked
        });
    }

    pub fn ask(&mut self, port: Id) {
        self.ports[port].asked = true;
    }

    /// The reader has been given an item, or the end.
    pub fn read(&mut self, id: Id, port: Id, next: Option<Id>) {
        let port = &mut self.ports[port];
        (port.offered).retain(|&(item, waits)| waits || Some(item) == next);
        let in_order = port.offered.pop_front().map(|(item, _)| item) == next;
        port.read.extend(next);
        port.asked = next.is_none();
        let scope = &self.scopes[port.scope];
        let ended_well = scope.alive == 0 && !scope.barred && self.has_value(scope.entry.unwrap());
        let may_end = ended_well || scope.alive == 0 && self.processes[id].cleaning > 0;
        self.require(
            in_order,
            "rule 31: an item was lost, repeated or out of order",
        );
        self.require(
            next.is_some() || may_end,
            "rule 32: the items ended outside cleanup, and the flow had not ended well",
        );
    }

    fn may_be_closed(&self, port: Id) -> bool {
        let scope = self.ports[port].scope;
        self.is_released(scope) || self.is_forceable(scope)
    }

    /// A flow that has converged with an error has failed its reader's scope.
    pub(super) fn fail_readers_at_rest(&mut self) {
        for port in 0..self.ports.len() {
            let Port { scope, reader, .. } = self.ports[port];
            let is_read = self.scopes[self.processes[reader].scope].members > 0;
            if is_read && self.scopes[scope].barred && self.scopes[scope].alive == 0 {
                self.fail(reader);
            }
        }
    }

    pub(super) fn check_flows_at_rest(&mut self) {
        let is_ready = |wait| match wait {
            Wait::FirstAsk(id) => self.ports[id].was_asked(),
            Wait::Emit(id, item) => {
                self.ports[id].is_past(item) || self.is_released(self.ports[id].scope)
            }
            Wait::Read(id) => {
                self.ports[id].has_emitter() || self.scopes[self.ports[id].scope].alive == 0
            }
            _ => false,
        };
        let alive = self.processes.iter().filter(|process| !process.ended);
        let lost = alive.filter_map(|process| process.wait).any(is_ready);
        self.require(!lost, "rules 30 to 32: a wake-up was lost");
    }
}
