//! Child scopes that are the roots of trees of their own, which other threads poll.

use slotmap::DefaultKey;

use super::open::is_spared;
use super::snapshot::PartialSnapshot;
use super::{current, with_running};
use crate::base::slab::Slab;
use crate::base::sync::{Arc, Mutex};
use crate::kernel::driver::SharedTree;
use crate::kernel::schedule::TreeHandle;
use crate::sys::Instant;

/// What a snapshot needs of a tree under another.
pub(crate) trait Subtree: Send + Sync {
    /// Describes the subtree, or says that it is busy if it has not replied by `deadline`.
    fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot;
}

/// The subtrees that one process waits for.
#[derive(Default)]
pub(super) struct Subtrees {
    /// Has no tree of its own. Cancelling its root cancels those of the subtrees.
    pub(super) handle: Arc<TreeHandle>,
    trees: Mutex<Slab<DefaultKey, Arc<SharedTree>>>,
}

impl Subtrees {
    pub(super) fn trees(&self) -> Vec<Arc<dyn Subtree>> {
        let trees = self.trees.lock();
        trees.values().map(|tree| tree.clone() as _).collect()
    }
}

/// Ties subtrees to the running process, so that cancellations and snapshots reach them. It must be
/// dropped by that process.
pub(crate) struct Attachment {
    subtrees: Arc<Subtrees>,
    /// Their key among the trees that a cancellation of the root reaches at once.
    exposure: Option<DefaultKey>,
}

/// A subtree's place in an [`Attachment`].
pub(crate) struct Member(DefaultKey, DefaultKey);

impl Attachment {
    pub(crate) fn new() -> Self {
        let subtrees = Arc::<Subtrees>::default();
        let is_exposed = with_running(|state, key| {
            state.side_entry(key).cold().subtrees = Some(subtrees.clone());
            let process = &state.processes[key];
            state.scopes[process.scope].inherited.exposed && !is_spared(process.flags)
        });
        let exposure = is_exposed.then(|| current(|tree| tree.handle.expose(&subtrees.handle)));
        Self { subtrees, exposure }
    }

    pub(crate) fn add(&self, tree: Arc<SharedTree>) -> Member {
        let exposure = self.subtrees.handle.expose(&tree.handle);
        Member(self.subtrees.trees.lock().insert(tree), exposure)
    }

    pub(crate) fn remove(&self, member: Member) {
        self.subtrees.handle.unexpose(member.1);
        let mut trees = self.subtrees.trees.lock();
        trees.remove(member.0);
        trees.trim();
    }

    /// Drops every process of the subtrees by force.
    pub(crate) fn force(&self) {
        let trees = Vec::from_iter(self.subtrees.trees.lock().values().cloned());
        trees.iter().for_each(|tree| tree.handle.force_root());
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        with_running(|state, key| state.side_entry(key).cold().subtrees = None);
        if let Some(key) = self.exposure {
            current(|tree| tree.handle.unexpose(key));
        }
    }
}
