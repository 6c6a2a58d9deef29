//! A whole tree, whose entry may borrow, or may not be `Send`.

use std::cell::Cell;
use std::marker::PhantomData;
use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use super::{Polled, Share, SharedTree, ThinTree};
use crate::base::label::{Label, Site};
use crate::base::sync::Arc;
use crate::error::{Outcome, ScopeError};
use crate::kernel::task::{BorrowGuard, Job, Join};
use crate::kernel::tree::schedule::TreeHandle;
use crate::kernel::tree::snapshot::Snapshot;
use crate::kernel::tree::{PartialSnapshot, Subtree, TreeOptions};
use crate::sys::{HAS_THREADS, Instant, SendIfThreaded};

/// Owns a tree whose entry is work of type `W`, and the claim on the entry's value.
pub(crate) struct Root<W, T> {
    tree: AbortUnlessEnded,
    join: Join<T>,
    _guard: BorrowGuard<W, T>,
}

/// The tree's frames, and the threads that they lend to, may borrow from whoever holds the root.
struct AbortUnlessEnded(SharedTree);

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
        let (task, join, _guard) = job.into_parts();
        let tree = AbortUnlessEnded(SharedTree::new(task, handle));
        Self { tree, join, _guard }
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

/// A tree whose frames may not be `Send`. Unlike a `&SharedTree`, this cannot leave its thread.
#[derive(Clone, Copy)]
pub(crate) struct LocalTree<'a>(&'a SharedTree, PhantomData<*const ()>);

impl LocalTree<'_> {
    pub(crate) fn start(self, options: TreeOptions) {
        self.0.start(options);
    }

    pub(crate) fn poll(self, context: &mut Context<'_>) -> Poll<Outcome> {
        self.0.poll(context, None)
    }

    pub(crate) fn is_entry_over(self) -> bool {
        self.0.is_entry_over()
    }

    pub(crate) fn handle(&self) -> &TreeHandle {
        &self.0.handle
    }

    pub(crate) fn snapshot(self) -> Snapshot {
        self.0.partial_snapshot(Instant::now()).complete()
    }
}

/// A tree that needs no [`Root`], since it borrows nothing. Any thread may hold it, cancel it or
/// describe it, none of which touches a frame.
///
/// If its frames may not be `Send`, it is *confined* to the thread that made it. On any other, starting
/// or polling it panics, and dropping it leaks what is left.
pub(crate) struct LaunchedTree {
    tree: SharedTree,
    confined_to: Option<ThreadNumber>,
}

impl<W: SendIfThreaded + 'static, T: SendIfThreaded + 'static> Job<W, T> {
    /// Makes a tree that any thread may poll, on a platform that has threads.
    pub(crate) fn into_tree(self, handle: Arc<TreeHandle>) -> (LaunchedTree, Join<T>) {
        self.launch(handle, (!HAS_THREADS).then(this_thread))
    }
}

impl<W: 'static, T: 'static> Job<W, T> {
    /// Makes a tree that is confined to this thread.
    pub(crate) fn into_confined_tree(self, handle: Arc<TreeHandle>) -> (LaunchedTree, Join<T>) {
        self.launch(handle, Some(this_thread()))
    }

    fn launch(
        self,
        handle: Arc<TreeHandle>,
        confined_to: Option<ThreadNumber>,
    ) -> (LaunchedTree, Join<T>) {
        let (task, join, _) = self.into_parts();
        let tree = SharedTree::new(task, handle);
        (LaunchedTree { tree, confined_to }, join)
    }
}

/// The tree of a launch that has not been shared. It borrows nothing, and is `Send`.
pub(crate) struct ThinRoot(Box<ThinTree>);

impl<W: SendIfThreaded + 'static, T: SendIfThreaded + 'static> Job<W, T> {
    /// Starts a tree, whose entry runs up to its first wait even if it is cancelled first. Panics on a platform
    /// where its frames may not be `Send`.
    #[inline]
    pub(crate) fn into_thin_root(
        self,
        mut options: Option<Box<TreeOptions>>,
    ) -> (ThinRoot, Join<T>) {
        if !HAS_THREADS {
            unreachable!("only a confined tree may hold these frames");
        }
        if let Some(options) = &mut options {
            options.is_spawned = true;
        }
        let (task, join, _) = self.into_parts();
        (ThinRoot(ThinTree::start(task, options)), join)
    }
}

impl ThinRoot {
    /// Whether the launch of the work at `site` should start thin.
    #[inline]
    pub(crate) fn is_worthwhile(site: &'static Site) -> bool {
        ThinTree::is_worthwhile(site)
    }

    /// If this promotes the tree, it calls `share` first. A poll that goes on for long does so if `has_mail`.
    #[inline]
    pub(crate) fn poll(
        &mut self,
        executor: &Waker,
        has_mail: &dyn Fn() -> bool,
        share: Share<'_>,
    ) -> Polled {
        self.0.poll(executor, has_mail, share)
    }

    /// Drops the frames in place, unless one has cleanup. A destructor may still promote the tree.
    pub(crate) fn try_cancel(&mut self, share: Share<'_>) -> Polled {
        self.0.try_cancel(share)
    }

    /// Whether a cancellation would have to wait, for a `defer!` or a shield.
    #[inline]
    pub(crate) fn has_cleanup(&self) -> bool {
        self.0.has_cleanup()
    }

    /// Notes the time of the waits that have begun in the last poll, for snapshots.
    pub(crate) fn stamp_waits(&mut self) {
        self.0.stamp_waits();
    }

    /// Says that the next poll follows the last one at once, so that no frame has been woken for it.
    pub(crate) fn skip_next_poll(&mut self) {
        self.0.skips_poll = true;
    }

    /// Gives up a tree that has ended.
    #[inline]
    pub(crate) fn finish(self) {
        self.0.finish();
    }
}

impl LaunchedTree {
    /// Makes one for a [`ThinRoot`], which must be given to [`receive`](Self::receive). A message
    /// wakes `executor`.
    pub(crate) fn lent(label: Label, executor: Option<Waker>) -> Self {
        let handle = Arc::new(TreeHandle::of_started(executor));
        let (tree, confined_to) = (SharedTree::lent(label, handle), None);
        Self { tree, confined_to }
    }

    pub(crate) fn receive(&self, root: ThinRoot) {
        self.tree.receive(root.0);
    }

    pub(crate) fn shared_handle(&self) -> Arc<TreeHandle> {
        self.tree.handle.clone()
    }

    #[inline]
    pub(crate) fn handle(&self) -> &TreeHandle {
        &self.tree.handle
    }

    pub(crate) fn label(&self) -> &Label {
        &self.tree.label
    }

    /// Whether this thread may poll the tree.
    #[inline]
    pub(crate) fn is_here(&self) -> bool {
        self.confined_to.is_none_or(|it| it == this_thread())
    }

    /// Lends the tree to this thread. Panics if it is confined to another.
    #[inline]
    pub(crate) fn local(&self) -> LocalTree<'_> {
        assert!(self.is_here(), "a local launch has left its thread");
        LocalTree(&self.tree, PhantomData)
    }

    /// As [`SharedTree::poll`]. Panics if the tree is confined to another thread.
    #[inline]
    pub(crate) fn poll(
        &self,
        context: &mut Context<'_>,
        options: Option<&mut TreeOptions>,
    ) -> Poll<Outcome> {
        self.local().0.poll(context, options)
    }

    pub(crate) fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot {
        self.tree.partial_snapshot(deadline)
    }
}

impl Drop for LaunchedTree {
    #[inline]
    fn drop(&mut self) {
        if !self.is_here() {
            self.tree.leak();
        }
    }
}

/// Is never reused. Unlike a `ThreadId`, it can still be read while its thread is ending.
type ThreadNumber = NonZero<u64>;

fn this_thread() -> ThreadNumber {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local! {
        static NUMBER: Cell<Option<ThreadNumber>> = const { Cell::new(None) };
    }
    let next = || ThreadNumber::MIN.saturating_add(THREADS.fetch_add(1, Relaxed));
    let number = NUMBER.get().unwrap_or_else(next);
    NUMBER.set(Some(number));
    number
}
