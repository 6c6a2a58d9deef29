//! Taking a [`Snapshot`]: each tree describes its own part, and the parts are joined.

use std::time::Duration;

use super::flags::Flags;
use super::observer::Severity;
use super::schedule::Waiter;
use super::snapshot::{ProcessSnapshot, Progress, ScopeSnapshot, Snapshot};
use super::subtree::Subtree;
use super::time::TimerAction;
use super::{State, ThinScopes, Tree};
use crate::base::label::{Label, Site, Text};
use crate::base::sync::Arc;
use crate::error::{FailureDescription, RawFailure};
use crate::kernel::task::{ProcessKey, ScopeKey};
use crate::shared::Phase;
use crate::sys::{Instant, Stamp};

/// How long a snapshot waits, in all, for trees that are in the middle of a poll on other threads.
const PATIENCE: Duration = Duration::from_millis(250);

/// One tree's part of a snapshot, and the subtrees that are still to be added under its scopes.
#[derive(Default)]
pub(crate) struct PartialSnapshot {
    pub(super) scopes: Vec<ScopeSnapshot>,
    /// Each with the index of its parent scope, and whether that belongs to a daemon.
    subtrees: Vec<((usize, bool), Arc<dyn Subtree>)>,
    pub(super) has_timer_outside_daemons: bool,
    pub(in crate::kernel) progress: Progress,
}

impl PartialSnapshot {
    /// One scope, with `trees` under it.
    pub(crate) fn owner(name: &str, phase: Phase, trees: Vec<Arc<dyn Subtree>>) -> Self {
        let scope = ScopeSnapshot {
            closing: phase != Phase::Open,
            ..ScopeSnapshot::new(name.to_owned(), None)
        };
        let subtrees = trees.into_iter().map(|tree| ((0, false), tree)).collect();
        Self {
            scopes: vec![scope],
            subtrees,
            ..Self::default()
        }
    }

    /// Describes a tree that has yet to be polled.
    pub(crate) fn unstarted(root: &Label) -> Self {
        let mut partial = Self::owner(&root.name(), Phase::Open, Vec::new());
        partial.scopes[0].processes.push(ProcessSnapshot {
            name: root.name().into_owned(),
            wait: None,
            site: root.site,
            cleaning: false,
            canceled: false,
            daemon: false,
            running: false,
            waited: None,
            calls: Vec::new(),
            failure: None,
        });
        partial
    }

    /// Makes the placeholder for a tree that did not reply in time.
    pub(crate) fn busy(root: &Label) -> Self {
        let mut partial = Self::owner(&root.name(), Phase::Open, Vec::new());
        partial.scopes[0].busy = true;
        partial
    }

    /// Adds the subtrees, at any depth.
    pub(crate) fn complete(self) -> Snapshot {
        let (mut scopes, mut subtrees) = (self.scopes, self.subtrees);
        let deadline = Instant::now() + PATIENCE;
        subtrees.reverse();
        let (mut has_timer_outside_daemons, mut progress) =
            (self.has_timer_outside_daemons, self.progress);
        while let Some(((parent, in_daemon), tree)) = subtrees.pop() {
            let (graft, offset) = (tree.partial_snapshot(deadline), scopes.len());
            has_timer_outside_daemons |= graft.has_timer_outside_daemons && !in_daemon;
            progress.add(graft.progress);
            if !graft.scopes.is_empty() {
                scopes[parent].children.push(offset);
            }
            scopes.extend(graft.scopes.into_iter().map(|mut scope| {
                scope.parent = Some(scope.parent.map_or(parent, |parent| parent + offset));
                scope.children.iter_mut().for_each(|child| *child += offset);
                scope
            }));
            let below = graft.subtrees.into_iter().rev();
            subtrees.extend(below.map(|((at, own), tree)| ((at + offset, own || in_daemon), tree)));
        }
        Snapshot {
            scopes,
            has_timer_outside_daemons,
            progress,
        }
    }
}

impl Tree {
    /// Describes the tree. That runs user code, to display the failures that have stopped its scopes.
    pub(crate) fn partial_snapshot(&self) -> PartialSnapshot {
        let (mut state, mut causes) = (self.state.borrow_mut(), Vec::new());
        state.promote_emitters();
        state.give_all_scopes();
        let mut partial = state.partial_snapshot(self.running.get(), &mut causes);
        drop(state);
        for (place, cause) in causes {
            partial.scopes[place].failure = Some(cause.description().headline());
        }
        partial
    }

    /// Notes that the running process has an `Err` as its value. Calls `description`, which runs user code,
    /// only if the tree is recorded, or the scope has more to wait for.
    pub(crate) fn note_returned(&self, description: impl FnOnce() -> FailureDescription) {
        let state = self.state.borrow();
        let key = state.scope_of(self.running.get());
        let scope = &state.scopes[key];
        let stays_open = state.list(scope.members).nth(1).is_some() || !scope.daemons.is_empty();
        drop(state);
        if !stays_open {
            return self.observe_own_failure(Severity::Returned, description);
        }
        let description = description();
        self.state.borrow_mut().scopes[key].cold().returned = Some(description.headline());
        self.observe_own_failure(Severity::Returned, || description);
    }
}

/// What a process has under it.
enum Below<'a> {
    Scope(ScopeKey),
    Thin(&'a ThinScopes),
}

impl State {
    /// Has snapshots show the `Err` that waits for a process's cleanup. One that `is_nested` in another
    /// cleanup does not hide the `Err` that began that.
    pub(crate) fn show_failing(
        &mut self,
        key: ProcessKey,
        description: &Arc<FailureDescription>,
        is_nested: bool,
    ) {
        let leaving = &mut self.side_entry(key).cold().leaving;
        if !is_nested || leaving.strong_count() == 0 {
            *leaving = Arc::downgrade(description);
        }
    }

    /// Adds to `causes` the first failure of each scope that has one, with the scope's index.
    fn partial_snapshot(
        &self,
        running: ProcessKey,
        causes: &mut Vec<(usize, RawFailure)>,
    ) -> PartialSnapshot {
        let (mut partial, now) = (PartialSnapshot::default(), Stamp::new(self.clock.now()));
        partial.has_timer_outside_daemons = self.timers.actions().any(|action| match *action {
            TimerAction::Wake(Waiter::Process(key)) | TimerAction::Promote(key) => {
                self.processes.contains_key(key) && !self.is_in_daemon(key)
            }
            TimerAction::Timeout(scope) | TimerAction::Grace(scope) => {
                (self.scopes.get(scope)).is_some_and(|scope| !scope.inherited.in_daemon)
            }
            TimerAction::Wake(Waiter::Waker(_)) => false,
        });
        partial.progress.steps = self.steps;
        partial.progress.has_real_timer = !self.clock.is_virtual() && self.timers.next().is_some();
        let mut rows = Vec::new();
        // Scopes still to visit, each with the index of its parent or, for a daemon group, of its
        // visible scope.
        let is_open = self.scopes.contains_key(self.root);
        let root = (Below::Scope(self.root), None::<usize>);
        let mut rest = Vec::from_iter(is_open.then_some(root));
        while let Some((below, above)) = rest.pop() {
            let key = match below {
                Below::Scope(key) => key,
                Below::Thin(thin) => {
                    let parent = above.expect("a process is in a scope");
                    thin.describe_under(parent, &mut partial.scopes, now);
                    continue;
                }
            };
            let scope = &self.scopes[key];
            let is_group = self.visible_scope(key) != key;
            let in_daemon = scope.inherited.in_daemon;
            let place = above.filter(|_| is_group).unwrap_or(partial.scopes.len());
            if !is_group {
                let name = scope.label.name().into_owned();
                partial.scopes.push(ScopeSnapshot::new(name, above));
                partial.scopes[place].closing = scope.closing;
                if let Some(cold) = &scope.cold {
                    match cold.failures.first() {
                        Some(Some(first)) => causes.push((place, first.failure.share_cause())),
                        _ => partial.scopes[place].failure.clone_from(&cold.returned),
                    }
                }
                if let Some(parent) = above {
                    partial.scopes[parent].children.push(place);
                }
            }
            let older = rest.len();
            for member in self.list(scope.members).chain(self.list(scope.daemons)) {
                rows.push((place, member));
                let child = self.child(member).map(Below::Scope);
                let below = child.or_else(|| self.thin_of(member).map(Below::Thin));
                rest.extend(below.map(|below| (below, Some(place))));
                if let Some(cold) = self.cold_of(member) {
                    let subtrees = cold.subtrees.iter().flat_map(|it| it.trees());
                    let trees = subtrees.chain(cold.parent.iter().flat_map(|it| it.trees()));
                    partial
                        .subtrees
                        .extend(trees.map(|tree| ((place, in_daemon), tree)));
                }
            }
            rest[older..].reverse();
        }
        for (place, key) in rows {
            partial.scopes[place]
                .processes
                .extend(self.snapshot_process(key, running, now));
        }
        partial
    }

    /// Whether the root's entry has left its body, or the root has begun to close.
    pub(crate) fn is_entry_over(&self) -> bool {
        let root = &self.scopes[self.root];
        let entry = self.list(root.members).next();
        let is_working = |key| (self.processes[key].flags).contains(Flags::ENTRY | Flags::WORKING);
        root.closing || !entry.is_some_and(is_working)
    }

    /// The label of the child scope that a process waits for, if it does, and when its wait began.
    fn wait_of(&self, key: ProcessKey) -> (Option<Label>, Stamp) {
        if let Some(child) = self.child(key).map(|child| &self.scopes[child]) {
            (Some(child.label.clone()), child.opened)
        } else if let Some(thin) = self.thin_of(key) {
            let (child, since) = thin.wait();
            (Some(child), since)
        } else {
            (
                None,
                self.side_table.get(key).map_or(Stamp::NONE, |it| it.since),
            )
        }
    }

    fn snapshot_process(
        &self,
        key: ProcessKey,
        running: ProcessKey,
        now: Stamp,
    ) -> Option<ProcessSnapshot> {
        let (label, process) = (self.label_of(key)?, &self.processes[key]);
        let (running, cold) = (key == running && process.task.is_none(), self.cold_of(key));
        let is_ready = process.flags.contains(Flags::QUEUED) && !self.repolled.contains(&key);
        let (child, since) = self.wait_of(key);
        let (wait, site) = match (child, self.mark_of(key)) {
            (Some(child), _) => (Some(format!("scope `{}`", child.name())), child.site),
            _ if running || is_ready => (None, label.site),
            _ if cold
                .and_then(|it| it.parent.as_ref())
                .is_some_and(|it| it.is_waiting()) =>
            {
                (Some("a launch that it dropped".to_owned()), label.site)
            }
            // It is in the middle of its poll, so its mark is that of an earlier wait.
            _ if process.task.is_none() && !self.waits_for_arms(key) => {
                (Some("an item of a flow".to_owned()), label.site)
            }
            (None, Some(mark)) => (Some(format!("`{}`", mark.what)), mark),
            (None, None)
                if self.waits_for_arms(key) || cold.is_some_and(|it| it.subtrees.is_some()) =>
            {
                (Some("its arms".to_owned()), label.site)
            }
            (None, None) => (Some("its future".to_owned()), label.site),
        };
        let calls = self
            .calls
            .get(key)
            .filter(|_| process.flags.contains(Flags::HAS_CALLS));
        Some(ProcessSnapshot {
            name: label.name().into_owned(),
            waited: wait.as_ref().and_then(|_| now.since(since)),
            calls: calls.cloned().unwrap_or_default(),
            failure: cold
                .and_then(|it| it.leaving.upgrade())
                .map(|it| it.headline()),
            wait,
            site,
            cleaning: process.flags.contains(Flags::CLEANING),
            canceled: process.flags.contains(Flags::CANCELED),
            daemon: process.flags.contains(Flags::DAEMON),
            running,
        })
    }

    /// Whether the process is the coordinator of a combinator such as `all!`, with an arm still
    /// open.
    pub(super) fn waits_for_arms(&self, key: ProcessKey) -> bool {
        let next = self.processes[key].links.next;
        next.is_some_and(|next| self.processes[next].flags.contains(Flags::FRAMELESS))
    }

    /// Where the process last waited.
    pub(in crate::kernel) fn mark_of(&self, key: ProcessKey) -> Option<&'static Site> {
        self.side_table.get(key)?.mark
    }

    /// Names a process that has a frame, and says where it is.
    pub(super) fn describe(&self, key: ProcessKey) -> String {
        let label = self.label_of(key).expect("the process has a frame");
        match (self.child(key), self.mark_of(key)) {
            (Some(child), _) => {
                let child = &self.scopes[child].label;
                format!("{label}, entering scope {child} at {}", child.site)
            }
            (None, Some(mark)) => format!("{label}, in `{}` at {mark}", Text(mark.what)),
            (None, None) => format!("{label}, started at {}", label.site),
        }
    }
}
