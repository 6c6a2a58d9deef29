//! Adding scopes and processes to the tree (rules 1 to 3).

use std::any::TypeId;

use super::scope::Rules;
use super::{Bindings, Flags, Guard, Lineage, Process, ProcessKey, Scope, ScopeKey, Shape, State};
use crate::Policy;
use crate::raw::{Handler, Task};
use crate::record::{Cause, Role};
use crate::schedule::Steering;
use crate::schedule::turn::{self, Signals};
use crate::sync::Arc;
use crate::time::{Deadline, Due};

/// What a primitive asks of its child scope.
///
/// Opening is compiled apart for each implementation, so the common ones carry no other's steps.
pub(crate) trait Opening: Sized {
    fn shape(&self) -> Shape {
        Shape::Plain
    }

    /// Finishes the new scope. `starts_now` is whether its entry's turn is the very next thing.
    fn apply(self, _: &mut State, _scope: ScopeKey, _entry: ProcessKey, _starts_now: bool) {}
}

impl Opening for () {}

impl Opening for Shape {
    fn shape(&self) -> Shape {
        *self
    }
}

pub(crate) struct Timeout<D>(pub(crate) D);

impl<D: Deadline> Opening for Timeout<D> {
    #[inline(always)]
    fn apply(self, state: &mut State, scope: ScopeKey, entry: ProcessKey, starts_now: bool) {
        let now = state.clock.now();
        if self.0.has_passed(now) {
            state.cancel_scope(scope, Cause::Timeout);
            return;
        }
        let Some(deadline) = self.0.resolve(now) else {
            return;
        };
        let timeout = state.timers.reserve(deadline);
        state.scopes[scope].timeout = Some(timeout);
        if starts_now {
            state.timers.insert(timeout, Due::Timeout(scope));
        } else {
            // Timers may fire before the entry starts, and work that is ready at once must win.
            state.processes[entry].flags |= Flags::UNTIMED;
        }
    }
}

/// A `guard!`: the type that its handler gives, and the handler.
impl Opening for (TypeId, Handler) {
    fn apply(self, state: &mut State, scope: ScopeKey, _: ProcessKey, _: bool) {
        let (gives, handler) = self;
        let outer = state.guards(scope).iter().filter(|outer| outer.0 != gives);
        let nearest = outer.copied().chain([(gives, scope)]).collect();
        state.scopes[scope].rare().guard = Some(Guard { handler, nearest });
        state.scopes[scope].rules.guard = Some(scope);
    }
}

/// The scope that runs the handler of this guard. Its own requests go to the guards outside that.
pub(crate) struct Handling(pub(crate) ScopeKey);

impl Opening for Handling {
    fn apply(self, state: &mut State, scope: ScopeKey, _: ProcessKey, _: bool) {
        let outside = state.parent(self.0).expect("a guard has a parent");
        state.scopes[scope].rules.guard = state.scopes[outside].rules.guard;
    }
}

impl Opening for Policy {
    fn apply(self, state: &mut State, key: ScopeKey, entry: ProcessKey, _: bool) {
        let scope = &mut state.scopes[key];
        if self.grace.is_some() {
            scope.rare().grace = self.grace;
            scope.rules.grace = Some(key);
        }
        if let Some(scheduler) = self.scheduler {
            scope.rare().steering = Some(Steering::new(scheduler));
            scope.rules.proxy = Some(
                state
                    .processes
                    .insert(Process::new(None, key, Flags::PROXY)),
            );
            scope.rules.flags |= Flags::STEERED;
            state.processes[entry].flags |= Flags::STEERED;
        }
    }
}

/// What the root of a tree starts with.
#[derive(Default)]
pub(crate) struct Roots {
    pub(crate) policy: Policy,
    pub(crate) above: Option<Arc<Lineage>>,
    pub(crate) bindings: Bindings,
}

/// Whether what the running process starts now is spared by its scope's cancellation (rule 11).
#[inline(always)]
pub(super) fn is_spared(flags: Flags) -> bool {
    flags.contains(Flags::SHIELDED) || turn::is_raised(Signals::IN_CLEANUP)
}

impl State {
    pub(crate) fn open_root(&mut self, task: Task, roots: Roots) {
        self.above = roots.above;
        let entry;
        (self.root, entry) = self.add_scope(None, task, &roots.policy);
        roots.policy.apply(self, self.root, entry, false);
        self.start_with(entry, roots.bindings);
        self.schedule(entry);
    }

    /// Has the running process wait for a child scope, unless it must stop at that suspension
    /// (rule 9).
    #[inline(always)]
    pub(crate) fn try_wait_for_child(&mut self, caller: ProcessKey, shield: bool) -> bool {
        let process = &mut self.processes[caller];
        let flags = process.flags;
        let allowed = !flags.contains(Flags::CANCELED)
            || turn::is_raised(Signals::IN_CLEANUP)
            || (shield && !flags.contains(Flags::WAITED));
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
        let (scope, entry) = self.add_scope(Some((caller, caller)), task, &opening);
        let ahead = self.queue.try_enter(entry);
        opening.apply(self, scope, entry, ahead && self.queue.allowance > 0);
        if !ahead {
            self.schedule(entry);
        }
        scope
    }

    /// Sets the timeout that was held back for an `UNTIMED` entry.
    pub(crate) fn set_held_timeout(&mut self, entry: ProcessKey) {
        let process = &mut self.processes[entry];
        process.flags -= Flags::UNTIMED;
        if let Some(timeout) = self.scopes[process.scope].timeout {
            self.timers.insert(timeout, Due::Timeout(process.scope));
        }
    }

    /// `spawn!`.
    #[inline(always)]
    pub(crate) fn spawn(&mut self, spawner: ProcessKey, task: Task) -> ProcessKey {
        let Process {
            scope: home, flags, ..
        } = self.processes[spawner];
        let scope = &mut self.scopes[home];
        let mut born = scope.rules.flags | Flags::QUEUED | Flags::UNSTARTED;
        if is_spared(flags) {
            born |= Flags::SHIELDED;
        } else {
            born |= Flags::WORKING;
            born.set(Flags::CANCELED, scope.stop.is_some());
            scope.working += 1;
        }
        let key = scope.members.push_back(&mut self.processes, move || {
            Process::new(Some(task), home, born)
        });
        self.enqueue(key, born);
        self.inherit(key, spawner, flags);
        if born.contains(Flags::WATCHED) {
            self.watch_process(key, Role::Spawned);
        }
        key
    }

    /// `daemon!`. The group hangs from the spawner's own, so a daemon outlives the one that it
    /// was started for.
    pub(crate) fn spawn_daemon(&mut self, spawner: ProcessKey, task: Task) -> ProcessKey {
        let home = self.processes[spawner].scope;
        let holder = self.scopes[home]
            .daemons
            .push_back(&mut self.processes, || Process::holder(home));
        let host = self.host(home);
        let (_, daemon) = self.add_scope(Some((holder, spawner)), task, &Shape::Group { host });
        self.processes[daemon].flags |= Flags::UNSTARTED;
        self.schedule(daemon);
        daemon
    }

    /// Opens the scope of an arm, under the driver's. Gives its entry, which is not yet queued.
    pub(super) fn open_arm(&mut self, driver: ProcessKey, task: Task, shape: Shape) -> ProcessKey {
        let home = self.processes[driver].scope;
        let holder = self.scopes[home]
            .members
            .push_back(&mut self.processes, || Process::holder(home));
        let (arm, entry) = self.add_scope(Some((holder, driver)), task, &shape);
        if self.scopes[home].stop.is_some() {
            self.cancel_scope(arm, Cause::Parent);
        }
        entry
    }

    /// Makes the scope, and then its first process (rule 3). `origin` is the process that it hangs
    /// from, and the running process.
    #[inline(always)]
    fn add_scope(
        &mut self,
        origin: Option<(ProcessKey, ProcessKey)>,
        task: Task,
        opening: &impl Opening,
    ) -> (ScopeKey, ProcessKey) {
        let shape = opening.shape();
        let caller = origin.map(|(caller, _)| caller);
        let starter =
            origin.map(|(_, key)| (key, self.processes[key].scope, self.processes[key].flags));
        let rules = match starter {
            Some((_, scope, flags)) => {
                let mut rules = self.scopes[scope].rules;
                rules.exposed &=
                    !is_spared(flags) && !matches!(shape, Shape::Shield | Shape::Group { .. });
                rules
            }
            None => Rules {
                grace: None,
                proxy: None,
                guard: None,
                exposed: true,
                flags: self.watch.flags(),
            },
        };
        let (what, role) = match shape {
            Shape::Group { .. } => (Flags::DAEMON, Role::Daemon),
            _ => (Flags::ENTRY, Role::Entry),
        };
        let flags = rules.flags | what | Flags::WORKING;
        let home = self
            .scopes
            .insert_with_key(move |_| Scope::new(caller, shape, rules));
        let scope = &mut self.scopes[home];
        task.write_label(&mut scope.label);
        let first = scope.members.push_back(&mut self.processes, move || {
            Process::new(Some(task), home, flags)
        });
        if let Some(caller) = caller {
            self.set_child(caller, home);
        }
        if let Some((starter, _, flags)) = starter {
            self.inherit(first, starter, flags);
        }
        if flags.contains(Flags::WATCHED) {
            self.watch_scope(home);
            self.watch_process(first, role);
        }
        (home, first)
    }
}
