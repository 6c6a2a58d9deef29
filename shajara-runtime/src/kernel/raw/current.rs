//! The tree or the thin scopes that this thread is driving, and the task that it is resuming.

use std::cell::Cell;
use std::ptr::NonNull;

use super::allocation::Header;
use crate::base::label::Label;
use crate::kernel::driver::ThinPoll;
use crate::kernel::tree::Tree;

thread_local! {
    static TREE: Cell<Option<NonNull<Tree>>> = const { Cell::new(None) };
    /// The thin scopes that are being polled. It is never set together with `TREE`.
    static THIN: Cell<Option<NonNull<ThinPoll<'static>>>> = const { Cell::new(None) };
    /// The running task. It is set only while the task's allocation is alive.
    pub(super) static RUNNING: Cell<Option<NonNull<Header>>> = const { Cell::new(None) };
}

/// What was current before a tree was entered. Calls nest, since a process may await a launch.
struct Outer {
    tree: Option<NonNull<Tree>>,
    thin: Option<NonNull<ThinPoll<'static>>>,
    running: Option<NonNull<Header>>,
}

impl Outer {
    #[inline]
    fn replace(tree: Option<&Tree>, thin: Option<&ThinPoll<'_>>) -> Self {
        Self {
            tree: TREE.replace(tree.map(NonNull::from)),
            thin: THIN.replace(thin.map(|thin| NonNull::from(thin).cast())),
            running: RUNNING.take(),
        }
    }
}

impl Drop for Outer {
    #[inline]
    fn drop(&mut self) {
        TREE.replace(self.tree);
        THIN.replace(self.thin);
        RUNNING.replace(self.running);
    }
}

/// Makes `tree` the current one during `drive`.
pub(in crate::kernel) fn enter_tree<R>(tree: &Tree, drive: impl FnOnce() -> R) -> R {
    let _outer = Outer::replace(Some(tree), None);
    drive()
}

/// Makes thin scopes current during `drive`, or from their promotion on, their tree.
#[inline]
pub(in crate::kernel) fn enter_thin<R>(thin: &ThinPoll<'_>, drive: impl FnOnce() -> R) -> R {
    let _outer = Outer::replace(None, Some(thin));
    drive()
}

/// Calls `read` with the current thin scopes, unless there are none or they have been promoted.
#[inline(always)]
pub(in crate::kernel) fn with_thin<R>(read: impl FnOnce(Option<&ThinPoll<'_>>) -> R) -> R {
    // SAFETY: the pointer is set only while `enter_thin`, further up this stack, borrows the poll.
    // `read` must accept any lifetime, so it can neither keep nor store a reference.
    read(THIN.get().map(|thin| unsafe { thin.as_ref() }))
}

/// Like [`with_tree`], but first promotes any thin scopes.
#[inline(always)]
pub(in crate::kernel) fn with_promoted_tree<R>(read: impl FnOnce(Option<&Tree>) -> R) -> R {
    // SAFETY: as in `with_tree`.
    read((TREE.get().or_else(promote)).map(|tree| unsafe { tree.as_ref() }))
}

#[cold]
fn promote() -> Option<NonNull<Tree>> {
    // SAFETY: as in `with_thin`. The tree is borrowed from the poll, so it too outlives the
    // `enter_thin`, which unsets it.
    let tree = NonNull::from(unsafe { THIN.take()?.as_ref() }.promote());
    TREE.replace(Some(tree));
    Some(tree)
}

/// Calls `read` with the current tree, if there is one. Thin scopes have none.
#[inline(always)]
pub(in crate::kernel) fn with_tree<R>(read: impl FnOnce(Option<&Tree>) -> R) -> R {
    // SAFETY: the pointer is set only while `enter_tree` or `enter_thin`, further up this stack, borrows the tree.
    read(TREE.get().map(|tree| unsafe { tree.as_ref() }))
}

/// The label of the task that is being resumed or dropped.
pub(crate) fn running_label() -> Option<Label> {
    // SAFETY: `Task` clears the pointer before it gives up the allocation.
    RUNNING.get().map(|header| unsafe { Header::label(header) })
}

/// Whether a task is being resumed or dropped.
#[inline]
pub(crate) fn is_task_running() -> bool {
    RUNNING.get().is_some()
}
