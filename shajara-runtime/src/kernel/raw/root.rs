//! A whole tree, whose entry may borrow.

use std::task::{Context, Poll};

use super::job::Job;
use super::join::Join;
use super::token::BorrowGuard;
use crate::base::sync::Arc;
use crate::error::ScopeError;
use crate::kernel::driver::SharedTree;
use crate::kernel::tree::{Outcome, TreeOptions};

/// Owns a tree whose entry is work of type `W`, and the claim on the entry's value.
pub(crate) struct Root<W, T> {
    tree: AbortUnlessEnded,
    join: Join<T>,
    _guard: BorrowGuard<W>,
}

/// The tree's frames, and the threads that they lend to, may borrow from whoever holds the root.
struct AbortUnlessEnded(Option<Arc<SharedTree>>);

impl Drop for AbortUnlessEnded {
    fn drop(&mut self) {
        if self.0.as_ref().is_some_and(|tree| !tree.has_ended()) {
            std::process::abort();
        }
    }
}

impl<W, T> Root<W, T> {
    /// Makes the tree. Unless it is detached, it must be polled to its end before this is dropped.
    pub(crate) fn new(job: Job<W, T>, options: TreeOptions) -> Self {
        Self {
            tree: AbortUnlessEnded(Some(SharedTree::new(job.task, options))),
            join: job.join,
            _guard: job.guard,
        }
    }

    /// Polls the tree on this thread.
    pub(crate) fn poll(&self, context: &mut Context<'_>) -> Poll<Outcome> {
        self.tree()
            .poll(context, || true)
            .expect("it has not ended")
    }

    /// The tree's result, from the outcome that a poll gave.
    pub(crate) fn conclude(mut self, outcome: Outcome) -> Result<T, ScopeError> {
        self.join.conclude(outcome)
    }

    fn tree(&self) -> &Arc<SharedTree> {
        self.tree.0.as_ref().expect("it is taken only by `detach`")
    }
}

impl<W: Send, T: Send> Root<W, T> {
    /// Lets other threads poll the tree.
    pub(crate) fn share(&self) -> Arc<SharedTree> {
        self.tree().clone()
    }
}

impl<W: Send + 'static, T: Send + 'static> Root<W, T> {
    /// Lets the tree outlive this, since it borrows nothing.
    pub(crate) fn detach(mut self) -> (Arc<SharedTree>, Join<T>) {
        let tree = self.tree.0.take().expect("it is taken only here");
        (tree, self.join)
    }
}
