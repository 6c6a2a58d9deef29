//! The tree or the thin scopes that this thread is driving, and the task that it is resuming.

use std::cell::Cell;
use std::ptr::NonNull;

use super::allocation::Header;
use crate::base::label::Label;
use crate::kernel::driver::ThinPoll;
use crate::kernel::tree::Tree;

/// What this thread is working on.
#[derive(Clone)]
struct Current {
    tree: Cell<Option<NonNull<Tree>>>,
    /// The thin scopes that are being polled. It is never set together with `tree`.
    thin: Cell<Option<NonNull<ThinPoll<'static>>>>,
    /// The running task. It is set only while the task's allocation is alive.
    task: Cell<Option<NonNull<Header>>>,
}

thread_local! {
    static CURRENT: Current = const {
        Current { tree: Cell::new(None), thin: Cell::new(None), task: Cell::new(None) }
    };
}

/// Unlike `with`, `try_with` is inlined in every build.
#[inline(always)]
fn with_current<R>(read: impl FnOnce(&Current) -> R) -> R {
    CURRENT.try_with(read).expect("it has no destructor")
}

/// What was current before a tree was entered. Calls nest, since a process may await a launch.
struct Outer(Current);

impl Outer {
    #[inline]
    fn replace(tree: Option<&Tree>, thin: Option<&ThinPoll<'_>>) -> Self {
        with_current(|current| {
            let outer = Self(current.clone());
            current.tree.set(tree.map(NonNull::from));
            (current.thin).set(thin.map(|thin| NonNull::from(thin).cast()));
            current.task.set(None);
            outer
        })
    }
}

impl Drop for Outer {
    #[inline]
    fn drop(&mut self) {
        with_current(|current| {
            current.tree.set(self.0.tree.get());
            current.thin.set(self.0.thin.get());
            current.task.set(self.0.task.get());
        });
    }
}

/// The caller must unset the task before it gives up the allocation.
#[inline(always)]
pub(super) fn set_running(task: Option<NonNull<Header>>) {
    with_current(|current| current.task.set(task));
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
    let thin = with_current(|current| current.thin.get());
    // SAFETY: the pointer is set only while `enter_thin`, further up this stack, borrows the poll.
    // `read` must accept any lifetime, so it can neither keep nor store a reference.
    read(thin.map(|thin| unsafe { thin.as_ref() }))
}

/// Like [`with_tree`], but first promotes any thin scopes.
#[inline(always)]
pub(in crate::kernel) fn with_promoted_tree<R>(read: impl FnOnce(Option<&Tree>) -> R) -> R {
    let tree = with_current(|current| current.tree.get()).or_else(promote);
    // SAFETY: as in `with_tree`.
    read(tree.map(|tree| unsafe { tree.as_ref() }))
}

#[cold]
fn promote() -> Option<NonNull<Tree>> {
    let thin = with_current(|current| current.thin.take())?;
    // SAFETY: as in `with_thin`. The tree is borrowed from the poll, so it too outlives the
    // `enter_thin`, which unsets it.
    let tree = NonNull::from(unsafe { thin.as_ref() }.promote());
    with_current(|current| current.tree.set(Some(tree)));
    Some(tree)
}

/// Calls `read` with the current tree, if there is one. Thin scopes have none.
#[inline(always)]
pub(in crate::kernel) fn with_tree<R>(read: impl FnOnce(Option<&Tree>) -> R) -> R {
    let tree = with_current(|current| current.tree.get());
    // SAFETY: the pointer is set only while `enter_tree` or `enter_thin`, further up this stack, borrows the tree.
    read(tree.map(|tree| unsafe { tree.as_ref() }))
}

/// The label of the task that is being resumed or dropped.
pub(crate) fn running_label() -> Option<Label> {
    let task = with_current(|current| current.task.get());
    // SAFETY: `Task` clears the pointer before it gives up the allocation.
    task.map(|header| unsafe { Header::label(header) })
}

/// Whether a task is being resumed or dropped.
#[inline]
pub(crate) fn is_task_running() -> bool {
    with_current(|current| current.task.get().is_some())
}
