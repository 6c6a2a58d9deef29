//! Child scopes that are the roots of trees of their own, which other threads poll.

use std::sync::OnceLock;
use std::task::Wake;

use slotmap::DefaultKey;

use super::cancel::Cause;
use super::describe::PartialSnapshot;
use super::open::is_spared;
use super::running;
use super::schedule::{TreeHandle, Waiter};
use super::{State, TreeOptions, current, with_running};
use crate::base::sync::{Arc, Weak};
use crate::sys::Instant;

/// What a snapshot needs of a tree under another.
pub(crate) trait Subtree: Send + Sync {
    /// Describes the subtree, or says that it is busy if it has not replied by `deadline`.
    fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot;
}

/// Knows the subtrees of a process.
pub(crate) trait SubtreeList: Send + Sync {
    /// Returns those that have not ended, oldest first. It runs no user code.
    fn subtrees(self: Arc<Self>) -> Vec<Arc<dyn Subtree>>;
}

/// The subtrees that one process waits for.
#[derive(Default)]
pub(super) struct ParallelTrees {
    /// Has no tree of its own. Cancelling its root cancels those of the subtrees that are exposed to it.
    pub(super) handle: Arc<TreeHandle>,
    list: OnceLock<Weak<dyn SubtreeList>>,
}

impl ParallelTrees {
    pub(super) fn trees(&self) -> Vec<Arc<dyn Subtree>> {
        let list = self.list.get().and_then(Weak::upgrade);
        list.map(SubtreeList::subtrees).unwrap_or_default()
    }
}

/// Subtrees that fail together (rule 42). Waking this cancels them all, and wakes their process.
pub(super) struct Siblings {
    /// The number of the tree that failed first. It is set before the others are cancelled.
    first_failed: OnceLock<usize>,
    subtrees: Arc<TreeHandle>,
    process: (Waiter, Arc<TreeHandle>),
}

impl Wake for Siblings {
    fn wake(self: Arc<Self>) {
        self.subtrees.cancel_root();
        self.process.0.clone().wake(&self.process.1);
    }
}

impl State {
    /// Cancels the tree's siblings, if its root has stopped by itself and is the first to.
    pub(super) fn stop_siblings(&mut self, cause: Cause) {
        if matches!(cause, Cause::Failure | Cause::Cancel)
            && let Some((siblings, number)) = self.origin.as_mut().and_then(|it| it.siblings.take())
            && siblings.first_failed.set(number).is_ok()
        {
            self.wake_later(siblings.into());
        }
    }
}

/// Ties subtrees to the running process, so that cancellations and snapshots reach them. It must be
/// dropped by that process.
pub(crate) struct SubtreeGuard {
    subtrees: Arc<ParallelTrees>,
    /// Their key among the trees that a cancellation of the root reaches at once.
    exposure: Option<DefaultKey>,
    siblings: Option<Arc<Siblings>>,
}

impl SubtreeGuard {
    pub(crate) fn new() -> Self {
        let subtrees = Arc::<ParallelTrees>::default();
        let is_exposed = with_running(|state, key| {
            state.side_entry(key).cold().subtrees = Some(subtrees.clone());
            let process = &state.processes[key];
            state.scopes[process.scope].inherited.exposed && !is_spared(process.flags)
        });
        let exposure = is_exposed.then(|| current(|tree| tree.handle.expose(&subtrees.handle)));
        Self {
            subtrees,
            exposure,
            siblings: None,
        }
    }

    /// Makes the first failure among the trees that are forked from `options` cancel the others at
    /// once, and wake the process.
    pub(crate) fn fail_together(&mut self, options: &mut TreeOptions) {
        let siblings = self.siblings.insert(Arc::new(Siblings {
            first_failed: OnceLock::new(),
            subtrees: self.subtrees.handle.clone(),
            process: (running::waiter(), running::tree()),
        }));
        if let Some(origin) = &mut options.origin {
            origin.siblings = Some((siblings.clone(), 0));
        }
    }

    /// The number of the tree whose failure has cancelled the others. It may still be cleaning up.
    pub(crate) fn first_failed(&self) -> Option<usize> {
        self.siblings.as_ref()?.first_failed.get().copied()
    }

    /// The handle that each subtree must be exposed to.
    pub(crate) fn handle(&self) -> Arc<TreeHandle> {
        self.subtrees.handle.clone()
    }

    /// Has snapshots ask `list` for the subtrees.
    pub(crate) fn list_with<L: SubtreeList + 'static>(&self, list: &Arc<L>) {
        self.subtrees.list.get_or_init(|| Arc::<L>::downgrade(list));
    }
}

impl Drop for SubtreeGuard {
    fn drop(&mut self) {
        with_running(|state, key| state.side_entry(key).cold().subtrees = None);
        if let Some(key) = self.exposure {
            current(|tree| tree.handle.unexpose(key));
        }
    }
}
