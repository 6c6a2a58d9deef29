//! The roots of the trees that a process has on other threads.
//!
//! A root is sent as its task alone, and starts thin on the thread that takes it. Only one that waits, or
//! needs its tree, gets a [`SharedTree`].

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use slotmap::DefaultKey;

use super::{Polled, SharedTree, ThinTree};
use crate::base::arena::Arena;
use crate::base::label::Label;
use crate::base::sync::Arc;
use crate::error::{Outcome, RawFailure, ScopeError, catch_drop};
use crate::kernel::task::{BorrowGuard, Job, Join, Task};
use crate::kernel::tree::schedule::TreeHandle;
use crate::kernel::tree::{Subtree, TreeOptions};

/// Owns the claims on the values of roots whose work is of type `W`. That work may borrow from whoever
/// holds this, so dropping it before every root has ended aborts the program.
pub(crate) struct ParallelRoots<W, T> {
    serial: u64,
    live: Arena<DefaultKey, Join<T>>,
    sent: usize,
    _guard: BorrowGuard<W, T>,
}

/// Names a root among those of one [`ParallelRoots`].
#[derive(Clone, Copy)]
struct Ticket {
    serial: u64,
    key: DefaultKey,
    /// How many were sent before it.
    number: usize,
}

/// A root that no thread has started.
pub(crate) struct SentRoot(Ticket, Task);

/// A root that has outlasted its first poll, or has needed its tree in it.
#[derive(Clone)]
pub(crate) struct SentTree(Ticket, Arc<SharedTree>);

/// Proof that the tree of a root has ended.
pub(crate) struct RootEnd(Ticket, Outcome);

impl<W: Send, T: Send> ParallelRoots<W, T> {
    pub(crate) fn new() -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Self {
            serial: SERIALS.fetch_add(1, Relaxed),
            live: Arena::default(),
            sent: 0,
            _guard: BorrowGuard::NEW,
        }
    }
}

impl<W, T> ParallelRoots<W, T> {
    /// How many roots have been sent, and not concluded.
    pub(crate) fn live(&self) -> usize {
        self.live.len()
    }

    pub(crate) fn send(&mut self, job: Job<W, T>) -> SentRoot {
        let (task, join, _) = job.into_parts();
        let ticket = Ticket {
            serial: self.serial,
            key: self.live.insert(join),
            number: self.sent,
        };
        self.sent += 1;
        SentRoot(ticket, task)
    }

    /// Returns the number of a root that has ended, and its result.
    pub(crate) fn conclude(&mut self, end: RootEnd) -> (usize, Result<T, ScopeError>) {
        let RootEnd(ticket, outcome) = end;
        assert!(ticket.serial == self.serial);
        let mut join = self.live.remove(ticket.key).expect("a root ends once");
        self.live.trim();
        (ticket.number, join.conclude(outcome))
    }
}

impl<W, T> Drop for ParallelRoots<W, T> {
    fn drop(&mut self) {
        if !self.live.is_empty() {
            std::process::abort();
        }
    }
}

impl SentRoot {
    pub(crate) fn number(&self) -> usize {
        self.0.number
    }

    pub(crate) fn label(&self) -> Label {
        self.1.label()
    }

    /// Drops the work, which ends it with `failure`, or else as cancelled.
    pub(crate) fn discard(self, failure: Option<RawFailure>) -> RootEnd {
        let error = match failure {
            Some(failure) => ScopeError::of(self.label(), failure),
            None => ScopeError::canceled(self.label()),
        };
        let error = match catch_drop(self.1) {
            Ok(()) => error,
            Err(panic) => error.and(panic.into_raw()),
        };
        RootEnd(self.0, Err(error))
    }

    /// Starts the root. If it ends at once, this gives its options back. Otherwise the tree must be polled.
    ///
    /// `register` is called with that tree as soon as there is one, and must run no user code. There is one
    /// if `parent` is cancelled before the root ends.
    pub(crate) fn start(
        self,
        mut options: Box<TreeOptions>,
        parent: &TreeHandle,
        register: impl Fn(&SentTree),
    ) -> Result<(RootEnd, Option<Box<TreeOptions>>), SentTree> {
        let Self(ticket, task) = self;
        let share = |tree| {
            let tree = SentTree(ticket, Arc::new(tree));
            register(&tree);
            tree
        };
        let is_canceled = || parent.is_cancel_requested();
        if is_canceled() || !(options.may_be_thin() && ThinTree::is_worthwhile(task.site())) {
            let tree = share(SharedTree::new(task, Arc::default()));
            tree.1.start(*options);
            return Err(tree);
        }
        let (label, mut shared) = (task.label(), None);
        let lend = || share(SharedTree::lent(label.clone(), Arc::default()));
        let mut thin = ThinTree::start(task, Some(options));
        let mut handle = || shared.insert(lend()).handle().clone();
        match thin.poll(Waker::noop(), &is_canceled, &mut handle) {
            Polled::Ended => return Ok((RootEnd(ticket, Ok(())), thin.finish())),
            polled => thin.skips_poll = polled == Polled::Waiting,
        }
        let tree = shared.unwrap_or_else(lend);
        tree.1.receive(thin);
        Err(tree)
    }
}

impl SentTree {
    pub(crate) fn number(&self) -> usize {
        self.0.number
    }

    pub(crate) fn handle(&self) -> &Arc<TreeHandle> {
        &self.1.handle
    }

    pub(crate) fn subtree(&self) -> Arc<dyn Subtree> {
        self.1.clone()
    }

    /// Panics if the tree has ended.
    pub(crate) fn poll(&self, context: &mut Context<'_>) -> Poll<RootEnd> {
        let poll = self.1.poll(context, None);
        poll.map(|outcome| RootEnd(self.0, outcome))
    }
}

impl RootEnd {
    pub(crate) fn has_failed(&self) -> bool {
        self.1.is_err()
    }
}
