//! Taking a [`Snapshot`]: each tree describes its own part, and the parts are joined.

use std::time::Duration;

use super::State;
use super::flags::Flags;
use super::subtree::Subtree;
use crate::base::label::{Label, Site, Text};
use crate::base::snapshot::{ProcessSnapshot, ScopeSnapshot, Snapshot};
use crate::base::sync::Arc;
use crate::kernel::raw::ProcessKey;
use crate::sys::Instant;

/// How long a snapshot waits, in all, for trees that are in the middle of a poll on other threads.
const PATIENCE: Duration = Duration::from_millis(250);

/// One tree's part of a snapshot, and the subtrees that are still to be added under its scopes.
#[derive(Default)]
pub(crate) struct PartialSnapshot {
    scopes: Vec<ScopeSnapshot>,
    subtrees: Vec<(usize, Arc<dyn Subtree>)>,
}

impl PartialSnapshot {
    /// One scope, with `trees` under it.
    pub(crate) fn owner(name: &str, closing: bool, trees: Vec<Arc<dyn Subtree>>) -> Self {
        let scope = ScopeSnapshot {
            closing,
            ..ScopeSnapshot::new(name.to_owned(), None)
        };
        let subtrees = trees.into_iter().map(|tree| (0, tree)).collect();
        Self {
            scopes: vec![scope],
            subtrees,
        }
    }

    /// Describes a tree that has yet to be polled.
    pub(crate) fn unstarted(root: &Label) -> Self {
        let mut partial = Self::owner(&root.name(), false, Vec::new());
        partial.scopes[0].processes.push(ProcessSnapshot {
            name: root.name().into_owned(),
            wait: None,
            site: root.site,
            cleaning: false,
            canceled: false,
            daemon: false,
            running: false,
        });
        partial
    }

    /// Makes the placeholder for a tree that did not reply in time.
    pub(crate) fn busy(root: &Label) -> Self {
        let mut partial = Self::owner(&root.name(), false, Vec::new());
        partial.scopes[0].busy = true;
        partial
    }

    /// Adds the subtrees, at any depth.
    pub(crate) fn complete(self) -> Snapshot {
        let (mut scopes, mut subtrees) = (self.scopes, self.subtrees);
        let deadline = Instant::now() + PATIENCE;
        subtrees.reverse();
        while let Some((parent, tree)) = subtrees.pop() {
            let (graft, offset) = (tree.partial_snapshot(deadline), scopes.len());
            if !graft.scopes.is_empty() {
                scopes[parent].children.push(offset);
            }
            scopes.extend(graft.scopes.into_iter().map(|mut scope| {
                scope.parent = Some(scope.parent.map_or(parent, |parent| parent + offset));
                scope.children.iter_mut().for_each(|child| *child += offset);
                scope
            }));
            let below = graft.subtrees.into_iter().rev();
            subtrees.extend(below.map(|(at, tree)| (at + offset, tree)));
        }
        Snapshot { scopes }
    }
}

impl State {
    pub(crate) fn partial_snapshot(&self) -> PartialSnapshot {
        let mut partial = PartialSnapshot::default();
        // Scopes still to visit, each with the index of its parent or, for a daemon group, of its
        // visible scope.
        let is_open = self.scopes.contains_key(self.root);
        let mut rest = Vec::from_iter(is_open.then_some((self.root, None::<usize>)));
        while let Some((key, above)) = rest.pop() {
            let scope = &self.scopes[key];
            let is_group = self.visible_scope(key) != key;
            let place = above.filter(|_| is_group).unwrap_or(partial.scopes.len());
            if !is_group {
                let name = scope.label.name().into_owned();
                partial.scopes.push(ScopeSnapshot::new(name, above));
                partial.scopes[place].closing = scope.closing;
                if let Some(parent) = above {
                    partial.scopes[parent].children.push(place);
                }
            }
            let older = rest.len();
            for member in self.list(scope.members).chain(self.list(scope.daemons)) {
                partial.scopes[place]
                    .processes
                    .extend(self.snapshot_process(member));
                rest.extend(self.child(member).map(|child| (child, Some(place))));
                if let Some(cold) = self.cold_of(member) {
                    let subtrees = cold.subtrees.iter().flat_map(|it| it.trees());
                    let trees = subtrees.chain(cold.parent.iter().flat_map(|it| it.trees()));
                    partial.subtrees.extend(trees.map(|tree| (place, tree)));
                }
            }
            rest[older..].reverse();
        }
        partial
    }

    fn snapshot_process(&self, key: ProcessKey) -> Option<ProcessSnapshot> {
        let (label, process) = (self.label_of(key)?, &self.processes[key]);
        let (running, cold) = (process.task.is_none(), self.cold_of(key));
        let (wait, site) = match (self.child(key), self.mark_of(key)) {
            (Some(child), _) => {
                let child = &self.scopes[child].label;
                (Some(format!("scope `{}`", child.name())), child.site)
            }
            _ if running || process.flags.contains(Flags::QUEUED) => (None, label.site),
            _ if cold
                .and_then(|it| it.parent.as_ref())
                .is_some_and(|it| it.is_waiting()) =>
            {
                (Some("a launch that it dropped".to_owned()), label.site)
            }
            (None, Some(mark)) => (Some(format!("`{}`", mark.what)), mark),
            (None, None)
                if self.waits_for_arms(key) || cold.is_some_and(|it| it.subtrees.is_some()) =>
            {
                (Some("its arms".to_owned()), label.site)
            }
            (None, None) => (Some("its future".to_owned()), label.site),
        };
        Some(ProcessSnapshot {
            name: label.name().into_owned(),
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
    pub(super) fn mark_of(&self, key: ProcessKey) -> Option<&'static Site> {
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
