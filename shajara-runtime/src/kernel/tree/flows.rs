//! The tree's part in flows: stopping one ahead of its reader, and stopping a reader (rules 30 and 32).
//!
//! A flow's scope is the child scope of its source daemon, which is the first daemon of the reader's
//! scope. A combinator that stops reading cancels the flow's scope, and not that daemon. The scope is
//! then *held*: its processes unwind, but its daemons and handles stay until the source daemon is
//! released.

use super::State;
use super::cancel::Cause;
use super::flags::Flags;
use super::open::is_spared;
use super::scope::ScopeKind;
use crate::kernel::task::{ProcessKey, ScopeKey};

impl State {
    /// The group of the scope's source daemon, until that daemon has ended.
    fn source_group(&self, reader: ScopeKey) -> Option<ScopeKey> {
        let group = self.group_of(self.scopes[reader].daemons.first?);
        self.scopes[group].is_source().then_some(group)
    }

    /// The scope of the flow that this group's source daemon runs, while it is open.
    fn flow_in(&self, group: ScopeKey) -> Option<ScopeKey> {
        let group = Some(&self.scopes[group]).filter(|group| group.is_source())?;
        self.child(group.members.first?)
    }

    /// The scope of the flow that `reader` reads, if it has processes other than daemons.
    pub(crate) fn running_flow(&self, reader: ScopeKey) -> Option<ScopeKey> {
        let flow = self.flow_in(self.source_group(reader)?)?;
        (!self.scopes[flow].members.is_empty()).then_some(flow)
    }

    /// Cancels the flow that `reader` reads, and holds its scope.
    pub(crate) fn stop_flow(&mut self, reader: ScopeKey) {
        if let Some(group) = self.source_group(reader) {
            // A flow that has not started has nothing to hold, so its source daemon goes at once.
            self.cancel_scope(self.flow_in(group).unwrap_or(group), Cause::Released);
        }
    }

    /// Whether this is the scope of a stopped flow whose source daemon has not been released.
    #[inline]
    pub(crate) fn is_held(&self, key: ScopeKey) -> bool {
        let is_released = |daemon| self.processes[daemon].flags.contains(Flags::CANCELED);
        self.is_stopped_flow(key) && !self.scopes[key].caller.is_some_and(is_released)
    }

    #[inline]
    fn is_stopped_flow(&self, key: ScopeKey) -> bool {
        let scope = &self.scopes[key];
        scope.stop == Some(Cause::Released) && scope.kind == ScopeKind::Plain
    }

    /// Leaves a held scope open although its processes have ended, and wakes the reader's
    /// coordinator, which waits for that.
    #[cold]
    pub(super) fn hold(&mut self, flow: ScopeKey) {
        // Nothing in the flow is late now. The reader's grace period covers the daemons' release.
        if let Some(timer) = self.scopes[flow].cold().grace_timer.take() {
            self.timers.discard(timer);
        }
        let reader = self.parent(flow).expect("a flow has a reader");
        if let Some(coordinator) = self.coordinator(reader) {
            self.wake(coordinator);
        }
    }

    /// The scope to settle once `group` has been released: a flow that it held, or else itself.
    pub(super) fn released_with(&self, group: ScopeKey) -> ScopeKey {
        let flow = self.flow_in(group);
        flow.filter(|&flow| self.is_stopped_flow(flow))
            .unwrap_or(group)
    }

    /// The stopped flow whose cleanup this process waits for, as the coordinator that reads it.
    pub(super) fn awaited_flow(&self, key: ProcessKey) -> Option<ScopeKey> {
        let reader = self.processes[key].scope;
        self.running_flow(reader)
            .filter(|&flow| self.is_stopped_flow(flow) && self.coordinator(reader) == Some(key))
    }

    /// Whether it was a timeout that cancelled the process.
    pub(crate) fn has_timed_out(&self, mut key: ProcessKey) -> bool {
        while !self.processes[key].flags.contains(Flags::ABORTED) {
            let scope = &self.scopes[self.processes[key].scope];
            match (scope.stop, scope.caller) {
                (Some(Cause::Parent), Some(caller)) => key = caller,
                // The tree above does not say why it cancels this one, only when it times out.
                (Some(Cause::Parent), None) => {
                    return self.outer_deadline.is_some_and(|it| it <= self.clock.now());
                }
                (cause, _) => return cause == Some(Cause::Timeout),
            }
        }
        false
    }

    /// How many cleanups the running process is inside, across trees.
    pub(crate) fn cleanup_depth(&self, key: ProcessKey) -> u16 {
        let process = &self.processes[key];
        let outside = self.origin.as_ref().map_or(0, |origin| origin.cleanups);
        outside
            .saturating_add(self.scopes[process.scope].inherited.cleanups)
            .saturating_add(is_spared(process.flags).into())
    }

    /// Cancels a process that reads a failed flow, and that the failure's cancellation has spared
    /// because it is in a shield or a daemon. The cancellation goes on into that shield or daemon,
    /// so that the reader stops as any other does, and adds no error.
    pub(crate) fn stop_reader(&mut self, key: ProcessKey) {
        let Some(spared) = self.spared_scopes(key) else {
            // The items have been passed out of their `consume!`, or out of its tree.
            self.cancel_own_scope(key);
            return;
        };
        // A daemon has no caller to unwind, so nothing outside the nearest one needs to stop.
        let is_group = |&scope: &ScopeKey| self.visible_scope(scope) != scope;
        let outermost = spared.iter().position(is_group);
        for &scope in spared[..outermost.map_or(spared.len(), |it| it + 1)]
            .iter()
            .rev()
        {
            if self.scopes[scope].kind == ScopeKind::Shield {
                // Its caller then unwinds, instead of receiving an error.
                self.scopes[scope].kind = ScopeKind::Plain;
            }
            self.cancel_scope(scope, Cause::Parent);
        }
    }

    /// The scopes between a process and the nearest cancelled scope above it, innermost first.
    /// Returns `None` if there is no such scope, or if cleanup is in between.
    fn spared_scopes(&self, mut key: ProcessKey) -> Option<Vec<ScopeKey>> {
        let mut spared = Vec::new();
        loop {
            let process = &self.processes[key];
            if process.flags.intersects(Flags::CLEANING | Flags::SHIELDED) {
                return None;
            }
            if self.scopes[process.scope].stop.is_some() {
                return Some(spared);
            }
            spared.push(process.scope);
            key = self.scopes[process.scope].caller?;
        }
    }
}
