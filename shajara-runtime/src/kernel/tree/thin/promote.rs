//! Promotion: gives each thin scope the slots that it would have had in a tree from the start.

use std::mem;

use slotmap::Key;

use super::{ThinKind, ThinScope, ThinScopes};
use crate::kernel::task::ProcessKey;
use crate::kernel::tree::{Flags, ScopeKind, State, Tree, TreeOptions};
use crate::sys::signal_counts;

impl Tree {
    /// Moves the scopes into this tree, which is empty. The running frame, if there is one, becomes the
    /// running process. No user code runs.
    pub(crate) fn adopt(&mut self, thin: &mut ThinScopes, mut options: TreeOptions) {
        options.is_spawned &= thin.polls <= 1 && thin.steps == 0;
        let (root, others) = (thin.scopes.split_first_mut()).expect("the root has not ended");
        // The entry of each scope, by its place.
        let mut entries = vec![self.open_root(root.task.take(), options)];
        let state = self.state.get_mut();
        state.restore(entries[0], root);
        for scope in others {
            entries.push(if scope.is_open {
                state.open_thin(entries[scope.parent], scope)
            } else {
                ProcessKey::null()
            });
        }
        // These were counted when they opened.
        state.tally.opened = 0;
        state.steps += thin.polls;
        state.adopt_queue(thin, &entries);
        (self.running).set(entries.get(thin.running).copied().unwrap_or_default());
        thin.scopes.clear();
        thin.os_signals_seen = signal_counts::total();
    }
}

impl State {
    /// Opens the child scope or the arm of `caller` that `thin` stands for, and returns its entry.
    fn open_thin(&mut self, caller: ProcessKey, thin: &mut ThinScope) -> ProcessKey {
        let task = thin.task.take();
        let entry = if let ThinKind::Arm(mode, key) = thin.kind {
            self.open_arm(caller, task, ScopeKind::Arm { mode, key })
        } else {
            self.processes[caller].flags |= Flags::WAITING;
            self.add_scope(Some((caller, caller)), task, &()).1
        };
        let scope = self.processes[entry].scope;
        match thin.kind {
            ThinKind::Timeout(deadline) => {
                self.reserve_timeout(scope, deadline);
                self.set_timeout(scope);
            }
            ThinKind::TailCall => self.scopes[scope].cold().is_tail = true,
            ThinKind::Plain | ThinKind::Arm(..) => {}
        }
        self.restore(entry, thin);
        entry
    }

    /// Gives a new entry its context, and what is known of its wait.
    fn restore(&mut self, entry: ProcessKey, thin: &mut ThinScope) {
        if let Some(context) = thin.context.take() {
            *self.context_of(entry) = context;
        }
        let process = &mut self.processes[entry];
        process.flags |= Flags::of_suspension(thin.suspension);
        if !thin.since.is_none() {
            self.scopes[process.scope].opened = thin.since;
        }
        if process.task.is_some() && !thin.calls.is_empty() {
            process.flags |= Flags::HAS_CALLS;
            *self.calls.entry(entry) = mem::take(&mut thin.calls);
        }
        if thin.mark.is_some() {
            let since = thin.since.or_read(|| self.clock.now());
            let side = self.side_entry(entry);
            (side.mark, side.since) = (thin.mark, since);
        }
    }

    /// Queues the frames that are ready, and repeats the cancellations.
    fn adopt_queue(&mut self, thin: &mut ThinScopes, entries: &[ProcessKey]) {
        if let Some(end) = thin.ended_arm.take() {
            let scope = self.processes[entries[thin.running]].scope;
            self.scopes[scope].cold().ended_arms.push_back(end);
        }
        if let Some(ahead) = thin.ahead.take() {
            self.queue.run_next(entries[ahead]);
        }
        while let Some(place) = thin.ready.pop_front() {
            // Cancelling queues the innermost frame, which so keeps its turn.
            match thin.outermost_stopped(place) {
                Some((outer, cause)) => _ = self.cancel_scope(self.scope_of(entries[outer]), cause),
                None => self.wake(entries[place]),
            }
        }
        for (scope, &entry) in thin.scopes.iter().zip(entries).filter(|it| it.0.is_open) {
            // Its futures have the executor's waker, and need a poll to get the process's own.
            if scope.has_waker && self.processes[entry].task.is_some() {
                self.wake(entry);
            }
            if let Some(cause) = scope.stop {
                self.cancel_scope(self.processes[entry].scope, cause);
            }
        }
    }
}
