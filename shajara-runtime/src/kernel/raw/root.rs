//! A whole tree, whose entry may borrow.

use std::marker::PhantomData;
use std::task::{Context, Poll};

use super::job::Job;
use super::join::Join;
use super::token::BorrowGuard;
use crate::base::snapshot::Snapshot;
use crate::base::sync::Arc;
use crate::error::ScopeError;
use crate::kernel::driver::SharedTree;
use crate::kernel::schedule::TreeHandle;
use crate::kernel::tree::{Outcome, Subtree, TreeOptions};
use crate::sys::Instant;

/// Owns a tree whose entry is work of type `W`, and the claim on the entry's value.
pub(crate) struct Root<W, T> {
    tree: AbortUnlessEnded,
    join: Join<T>,
    _guard: BorrowGuard<W>,
}

/// The tree's frames, and the threads that they lend to, may borrow from whoever holds the root.
struct AbortUnlessEnded(Arc<SharedTree>);

impl Drop for AbortUnlessEnded {
    fn drop(&mut self) {
        if !self.0.has_ended() {
            std::process::abort();
        }
    }
}

impl<W, T> Root<W, T> {
    /// Makes the tree, which must be polled to its end before this is dropped.
    pub(crate) fn new(job: Job<W, T>, handle: Arc<TreeHandle>) -> Self {
        Self {
            tree: AbortUnlessEnded(Arc::new(SharedTree::new(job.task, handle))),
            join: job.join,
            _guard: job.guard,
        }
    }

    /// Lends the tree to this thread.
    pub(crate) fn local(&self) -> LocalTree<'_> {
        LocalTree(&self.tree.0, PhantomData)
    }

    /// The tree's result, from the outcome that a poll gave.
    pub(crate) fn conclude(mut self, outcome: Outcome) -> Result<T, ScopeError> {
        self.join.conclude(outcome)
    }
}

impl<W: Send, T: Send> Root<W, T> {
    /// Lets other threads poll the tree.
    pub(crate) fn share(&self) -> Arc<SharedTree> {
        self.tree.0.clone()
    }
}

/// A tree whose frames may not be `Send`. Unlike a `&SharedTree`, this cannot leave its thread.
#[derive(Clone, Copy)]
pub(crate) struct LocalTree<'a>(&'a SharedTree, PhantomData<*const ()>);

impl LocalTree<'_> {
    pub(crate) fn start(self, options: TreeOptions) {
        self.0.start(options);
    }

    pub(crate) fn poll(self, context: &mut Context<'_>) -> Poll<Outcome> {
        self.0.poll(context, || true).expect("it has not ended")
    }

    pub(crate) fn handle(&self) -> &TreeHandle {
        &self.0.handle
    }

    pub(crate) fn snapshot(self) -> Snapshot {
        self.0.partial_snapshot(Instant::now()).complete()
    }
}

impl<W: Send + 'static, T: Send + 'static> Job<W, T> {
    /// Makes a tree that needs no [`Root`], since it borrows nothing.
    pub(crate) fn into_tree(self, handle: Arc<TreeHandle>) -> (SharedTree, Join<T>) {
        (SharedTree::new(self.task, handle), self.join)
    }
}
