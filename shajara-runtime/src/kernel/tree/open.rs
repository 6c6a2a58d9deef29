//! Adding scopes and processes to the tree (rules 1 to 3).

use super::State;
use super::cancel::Cause;
use super::flags::Flags;
use super::observer::Role;
use super::opening::{EntryRuns, Opening};
use super::process::ProcessNode;
use super::running::unwind;
use super::schedule::{Policy, PollFlags, poll_flags};
use super::scope::{Inherited, ScopeKind, ScopeNode};
use super::time::TimerAction;
use crate::kernel::task::{ProcessKey, ScopeKey, Task};
use crate::sys::{Stamp, TimerId};

/// Whether what the running process starts now is spared by its scope's cancellation (rule 11).
#[inline(always)]
pub(in crate::kernel) fn is_spared(flags: Flags) -> bool {
    flags.contains(Flags::SHIELDED) || poll_flags::is_raised(PollFlags::IN_CLEANUP)
}

/// Adjusts the flags of a new process. One that a cancelled process spawns on the way to its first
/// `defer!`s is dropped without a poll, so that a cancellation ends any chain of spawns (rule 9).
#[inline(always)]
fn spawned_by_unstarted(flags: Flags) -> Flags {
    if unwind::is_unstarted() {
        (flags | Flags::CANCELED) - Flags::UNSTARTED
    } else {
        flags
    }
}

impl State {
    /// Opens the root scope, and returns its entry.
    pub(super) fn open_root(&mut self, task: Option<Task>, policy: Policy) -> ProcessKey {
        let entry;
        (self.root, entry) = self.add_scope(None, task, &policy);
        policy.apply(self, self.root, entry, EntryRuns::Later);
        entry
    }

    /// Makes the running process wait for a child scope. Returns false if the process must stop at
    /// that suspension instead (rule 9).
    #[inline(always)]
    pub(in crate::kernel) fn try_wait_for_child<O: Opening>(
        &mut self,
        caller: ProcessKey,
        opening: &O,
    ) -> bool {
        let process = &mut self.processes[caller];
        let flags = process.flags;
        let allowed = !flags.contains(Flags::CANCELED)
            || poll_flags::is_raised(PollFlags::IN_CLEANUP)
            || if unwind::is_unstarted() {
                O::IS_CALL
            } else {
                opening.kind() == ScopeKind::Shield && !flags.contains(Flags::SHIELD_WAITED)
            };
        if allowed {
            process.flags = flags | Flags::WAITING;
        }
        allowed
    }

    /// Opens the child scope that `caller` now waits for. Its entry runs next (rule 5).
    #[inline(always)]
    pub(crate) fn enter(
        &mut self,
        caller: ProcessKey,
        task: Task,
        opening: impl Opening,
    ) -> ScopeKey {
        let (scope, entry) = self.add_scope(Some((caller, caller)), Some(task), &opening);
        let ahead = self.queue.try_enter(entry);
        let runs = if ahead && self.queue.allowance > 0 {
            EntryRuns::Next
        } else {
            EntryRuns::Later
        };
        opening.apply(self, scope, entry, runs);
        if !ahead {
            self.schedule(entry);
        }
        scope
    }

    /// Sets the timeout that was held back for a `TIMEOUT_HELD` entry.
    pub(crate) fn set_held_timeout(&mut self, entry: ProcessKey) {
        let process = &mut self.processes[entry];
        process.flags -= Flags::TIMEOUT_HELD;
        let scope = process.scope;
        self.set_timeout(scope);
    }

    /// Gives a new scope its timeout, which is not yet set.
    #[inline(always)]
    pub(super) fn give_timeout(&mut self, scope: ScopeKey, timer: TimerId) {
        let (node, deadline) = (&mut self.scopes[scope], timer.deadline);
        node.timeout = Some(timer);
        let outer = node.inherited.deadline;
        node.inherited.deadline = Some(outer.map_or(deadline, |outer| outer.min(deadline)));
    }

    #[inline(always)]
    pub(super) fn set_timeout(&mut self, scope: ScopeKey) {
        if let Some(timeout) = self.scopes[scope].timeout {
            self.timers.insert(timeout, TimerAction::Timeout(scope));
        }
    }

    /// Adds a process to the spawner's scope, for `spawn!`.
    #[inline(always)]
    pub(crate) fn spawn(&mut self, spawner: ProcessKey, task: Task) -> ProcessKey {
        let (scope_key, flags) = (self.processes[spawner].scope, self.processes[spawner].flags);
        let scope = &mut self.scopes[scope_key];
        let mut born = scope.inherited.flags | Flags::QUEUED | Flags::UNSTARTED;
        if is_spared(flags) {
            born |= Flags::SHIELDED;
        } else {
            born |= Flags::WORKING;
            born.set(Flags::CANCELED, scope.stop.is_some());
            scope.working += 1;
        }
        born = spawned_by_unstarted(born);
        let key = scope.members.push_back(&mut self.processes, move || {
            ProcessNode::new(Some(task), scope_key, born)
        });
        self.enqueue(key, born);
        if born.contains(Flags::OBSERVED) {
            self.observe_process(key, Role::Spawned);
        }
        key
    }

    /// Adds a daemon in a group of its own, for `daemon!`. If the spawner is a daemon too, the new
    /// group goes inside the spawner's, so the new daemon outlives its spawner.
    pub(crate) fn spawn_daemon(&mut self, spawner: ProcessKey, task: Task) -> ProcessKey {
        let daemon = self.add_daemon(spawner, Some(task));
        self.start_daemon(daemon);
        daemon
    }

    /// Adds the daemon that drives a flow. It must be the first daemon of the spawner's scope.
    pub(crate) fn spawn_source(&mut self, spawner: ProcessKey, task: Task) {
        let daemon = self.add_source(spawner, Some(task));
        self.start_daemon(daemon);
    }

    fn start_daemon(&mut self, daemon: ProcessKey) {
        let flags = &mut self.processes[daemon].flags;
        *flags = spawned_by_unstarted(*flags | Flags::UNSTARTED);
        self.schedule(daemon);
    }

    /// Returns the daemon, which is not yet queued.
    pub(super) fn add_source(&mut self, spawner: ProcessKey, task: Option<Task>) -> ProcessKey {
        let daemon = self.add_daemon(spawner, task);
        let in_daemon = self.is_in_daemon(spawner);
        let group = &mut self.scopes[self.processes[daemon].scope];
        (group.cold().is_source, group.inherited.in_daemon) = (true, in_daemon);
        daemon
    }

    fn add_daemon(&mut self, spawner: ProcessKey, task: Option<Task>) -> ProcessKey {
        let scope_key = self.processes[spawner].scope;
        let anchor = self.scopes[scope_key]
            .daemons
            .push_back(&mut self.processes, || ProcessNode::anchor(scope_key));
        let (visible, within) = (self.visible_scope(scope_key), self.holder(scope_key));
        let (group, daemon) =
            self.add_scope(Some((anchor, spawner)), task, &ScopeKind::Group { within });
        self.scopes[group].inherited.in_daemon = true;
        if let Some(home) = self.scopes[visible].home() {
            // The daemon is meant to outlive the timeouts of the scopes that keep it.
            let Inherited {
                unshielded,
                deadline,
                ..
            } = self.scopes[home].inherited;
            let inherited = &mut self.scopes[group].inherited;
            (inherited.unshielded, inherited.deadline) = (unshielded, deadline);
        }
        daemon
    }

    /// Opens the scope of an arm, under the coordinator's scope. Returns the arm's entry, which is
    /// not yet queued.
    pub(crate) fn open_arm(
        &mut self,
        coordinator: ProcessKey,
        task: Option<Task>,
        kind: ScopeKind,
    ) -> ProcessKey {
        let scope_key = self.processes[coordinator].scope;
        let anchor = self.scopes[scope_key]
            .members
            .push_back(&mut self.processes, || ProcessNode::anchor(scope_key));
        let (arm, entry) = self.add_scope(Some((anchor, coordinator)), task, &kind);
        if self.scopes[scope_key].home().is_some() {
            self.start_keeping(arm);
        }
        if self.scopes[scope_key].stop.is_some() {
            self.open_canceled(arm);
        }
        entry
    }

    /// Cancels a new scope, as its parent has been.
    pub(super) fn open_canceled(&mut self, scope: ScopeKey) {
        let caller = self.scopes[scope].caller.expect("a root has no parent");
        self.scopes[scope].is_doomed = self.scopes[self.processes[caller].scope].is_doomed;
        self.cancel_scope(scope, Cause::Parent);
    }

    /// Makes a scope, and then its first process (rule 3). `origin` holds the caller or anchor that
    /// the scope belongs to, and the running process. With no task, the process is a thin frame that is
    /// on the stack, and the scope has yet to get its label.
    #[inline(always)]
    pub(super) fn add_scope<O: Opening>(
        &mut self,
        origin: Option<(ProcessKey, ProcessKey)>,
        task: Option<Task>,
        opening: &O,
    ) -> (ScopeKey, ProcessKey) {
        let kind = opening.kind();
        let caller = origin.map(|(caller, _)| caller);
        let starter = origin.map(|(_, key)| (self.processes[key].scope, self.processes[key].flags));
        let inherited = match starter {
            Some((scope, flags)) => {
                let mut inherited = self.scopes[scope].inherited;
                if is_spared(flags) || matches!(kind, ScopeKind::Shield) {
                    (inherited.exposed, inherited.unshielded) = (false, false);
                    inherited.deadline = None;
                }
                inherited.cleanups = inherited.cleanups.saturating_add(is_spared(flags).into());
                inherited.exposed &= !matches!(kind, ScopeKind::Group { .. });
                inherited
            }
            None => Inherited {
                grace: None,
                proxy: None,
                guard: None,
                exposed: true,
                unshielded: true,
                in_daemon: false,
                cleanups: 0,
                deadline: None,
                flags: if self.observers.is_empty() && self.interruption.is_none() {
                    Flags::empty()
                } else {
                    Flags::OBSERVED
                },
            },
        };
        let (what, role) = match kind {
            ScopeKind::Group { .. } => (Flags::DAEMON, Role::Daemon),
            _ => (Flags::ENTRY, Role::Entry),
        };
        let flags = inherited.flags | what | Flags::WORKING;
        let now = if origin.is_none() || O::IS_TIMEOUT {
            Stamp::default()
        } else {
            self.stamp()
        };
        if role == Role::Entry {
            self.tally.open();
        }
        let scope_key = self
            .scopes
            .insert_with_key(move |_| ScopeNode::new(caller, kind, inherited, now));
        let scope = &mut self.scopes[scope_key];
        if let Some(task) = &task {
            task.write_label(&mut scope.label);
        }
        let first = scope.members.push_back(&mut self.processes, move || {
            ProcessNode::new(task, scope_key, flags)
        });
        if let Some(caller) = caller {
            self.set_child(caller, scope_key);
        }
        if flags.contains(Flags::OBSERVED) {
            self.observe_scope(scope_key);
            self.observe_process(first, role);
        }
        (scope_key, first)
    }
}
