//! Promotion: gives each thin scope the slots that it would have had in a tree from the start.

use std::mem;

use super::{ThinKind, ThinScope, ThinScopes};
use crate::kernel::os_signals;
use crate::kernel::raw::{ProcessKey, ScopeKey, ThinKey};
use crate::kernel::tree::{Flags, ScopeKind, State, Tree, TreeOptions};

impl Tree {
    /// Moves the scopes into this tree, which is empty. The frame that was running or last ran becomes
    /// the running process. No user code runs.
    pub(crate) fn adopt(&mut self, thin: &mut ThinScopes, mut options: TreeOptions) {
        options.is_spawned &= thin.steps == 0;
        thin.signals_seen = os_signals::total();
        let (mut options, mut promoted) = (Some(options), Promoted(Vec::new()));
        for key in mem::take(&mut thin.order) {
            let scope = &mut thin.scopes[key];
            let entry = match (scope.parent, options.take()) {
                (None, Some(options)) => self.open_root(scope.task.take(), options),
                (parent, _) => {
                    let parent = promoted.entry(parent.expect("only the first scope is a root"));
                    let parent = parent.expect("a parent comes before its children");
                    self.state.get_mut().open_thin(parent, scope)
                }
            };
            self.state.get_mut().restore(entry, scope);
            promoted.0.push((key, entry));
        }
        self.running
            .set(promoted.entry(thin.running).unwrap_or_default());
        let state = self.state.get_mut();
        // These were counted when they opened.
        state.tally.opened -= promoted.0.len() as u64;
        state.steps += thin.steps;
        state.adopt_queue(thin, &promoted);
        thin.scopes.clear();
    }
}

/// The entry of each scope, oldest first.
struct Promoted(Vec<(ThinKey, ProcessKey)>);

impl Promoted {
    fn entry(&self, key: ThinKey) -> Option<ProcessKey> {
        self.0.iter().find(|it| it.0 == key).map(|it| it.1)
    }
}

impl State {
    /// Opens the child scope or the arm of `caller` that `thin` stands for, and returns its entry.
    fn open_thin(&mut self, caller: ProcessKey, thin: &mut ThinScope) -> ProcessKey {
        let task = thin.task.take();
        if let ThinKind::Arm(mode, key) = thin.kind {
            return self.open_arm(caller, task, ScopeKind::Arm { mode, key });
        }
        self.processes[caller].flags |= Flags::WAITING;
        let (scope, entry) = self.add_scope(Some((caller, caller)), task, &());
        match thin.kind {
            ThinKind::Timeout(deadline) => {
                self.reserve_timeout(scope, deadline);
                self.set_timeout(scope);
            }
            ThinKind::TailCall => self.scopes[scope].cold().is_tail = true,
            ThinKind::Plain | ThinKind::Arm(..) => {}
        }
        entry
    }

    /// Gives a new entry its context, and what is known of its wait.
    fn restore(&mut self, entry: ProcessKey, thin: &mut ThinScope) {
        if let Some(context) = thin.context.take() {
            *self.context_of(entry) = context;
        }
        self.processes[entry].flags |= Flags::of_suspension(thin.suspension);
        let since = thin.since.or_read(|| self.clock.now());
        let scope = self.scope_of_entry(entry);
        self.scopes[scope].opened = since;
        if thin.mark.is_some() {
            let side = self.side_entry(entry);
            (side.mark, side.since) = (thin.mark, since);
        }
        if !thin.calls.is_empty() && self.processes[entry].task.is_some() {
            self.processes[entry].flags |= Flags::HAS_CALLS;
            *self.calls.entry(entry, &self.processes) = mem::take(&mut thin.calls);
        }
    }

    fn scope_of_entry(&self, entry: ProcessKey) -> ScopeKey {
        self.processes[entry].scope
    }

    /// Queues the frames that are ready, and then repeats the cancellations.
    fn adopt_queue(&mut self, thin: &mut ThinScopes, promoted: &Promoted) {
        if let Some((coordinator, end)) = thin.ended_arm.take() {
            let coordinator = promoted.entry(coordinator).expect("it outlives its arms");
            let scope = self.scope_of_entry(coordinator);
            self.scopes[scope].cold().ended_arms.push_back(end);
        }
        if let Some(ahead) = thin.ahead.take().and_then(|it| promoted.entry(it)) {
            self.queue.run_next(ahead);
        }
        for key in thin.ready.drain(..).filter_map(|it| promoted.entry(it)) {
            self.schedule(key);
        }
        for &(key, entry) in &promoted.0 {
            let scope = &thin.scopes[key];
            // Its futures have the executor's waker, and need a poll to get the process's own.
            if scope.has_waker && self.processes[entry].task.is_some() {
                self.wake(entry);
            }
            if let Some(cause) = scope.stop {
                self.cancel_scope(self.scope_of_entry(entry), cause);
            }
        }
    }
}
