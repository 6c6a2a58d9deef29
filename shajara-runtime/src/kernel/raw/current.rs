//! The tree that this thread is driving, and the task that it is resuming.

use std::cell::Cell;
use std::ptr::NonNull;

use super::allocation::Header;
use crate::base::label::Label;
use crate::kernel::tree::Tree;

thread_local! {
    static TREE: Cell<Option<NonNull<Tree>>> = const { Cell::new(None) };
    /// The running task. It is set only while the task's allocation is alive.
    pub(super) static RUNNING: Cell<Option<NonNull<Header>>> = const { Cell::new(None) };
}

/// Makes `tree` the current one during `drive`. Calls nest, since a process may await a launch.
pub(in crate::kernel) fn enter_tree<R>(tree: &Tree, drive: impl FnOnce() -> R) -> R {
    struct Outer(Option<NonNull<Tree>>, Option<NonNull<Header>>);

    impl Drop for Outer {
        fn drop(&mut self) {
            TREE.set(self.0);
            RUNNING.set(self.1);
        }
    }

    let _outer = Outer(TREE.replace(Some(NonNull::from(tree))), RUNNING.take());
    drive()
}

/// Calls `read` with the current tree, if there is one.
#[inline(always)]
pub(in crate::kernel) fn with_tree<R>(read: impl FnOnce(Option<&Tree>) -> R) -> R {
    // SAFETY: the pointer is set only while `enter_tree`, further up this stack, borrows the tree.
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
