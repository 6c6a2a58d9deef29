//! What a snapshot shows of a batch's roots, most of which have no tree to ask.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use super::Batch;
use crate::base::label::Label;
use crate::base::sync::Arc;
use crate::kernel::{PartialSnapshot, Subtree, SubtreeList};
use crate::sys::Instant;

impl SubtreeList for Batch {
    fn subtrees(self: Arc<Self>) -> Vec<Arc<dyn Subtree>> {
        let mut subtrees = BTreeMap::<usize, Arc<dyn Subtree>>::new();
        let state = self.state.lock();
        for root in &state.unstarted {
            subtrees.insert(root.number(), Arc::new(Unstarted(root.label())));
        }
        for (number, label) in state.starting.iter().cloned() {
            subtrees.insert(number, Arc::new(Starting(self.clone(), number, label)));
        }
        for (&number, (tree, _)) in &state.trees {
            subtrees.insert(number, tree.subtree());
        }
        subtrees.into_values().collect()
    }
}

struct Unstarted(Label);

impl Subtree for Unstarted {
    fn partial_snapshot(&self, _: Instant) -> PartialSnapshot {
        PartialSnapshot::unstarted(&self.0)
    }
}

/// A root in its first poll, with its number.
struct Starting(Arc<Batch>, usize, Label);

impl Subtree for Starting {
    /// Waits for that poll to end, or for the root to get its tree.
    fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot {
        let Self(batch, number, label) = self;
        loop {
            let state = batch.state.lock();
            let tree = state.trees.get(number).map(|(tree, _)| tree.subtree());
            let is_starting = state.starting.iter().any(|it| it.0 == *number);
            drop(state);
            match tree {
                Some(tree) => return tree.partial_snapshot(deadline),
                None if !is_starting => return PartialSnapshot::default(),
                None if Instant::now() >= deadline => return PartialSnapshot::busy(label),
                None => thread::sleep(Duration::from_millis(1)),
            }
        }
    }
}
