//! What this thread is working on: the task that it is resuming, and that task's tree or thin scopes.

use std::cell::Cell;
use std::ptr::NonNull;

use super::allocation::Header;
use crate::base::label::Label;

thread_local! {
    /// It is set only while the task's allocation is alive.
    static RUNNING: Cell<Option<NonNull<Header>>> = const { Cell::new(None) };
}

/// Unlike `with`, `try_with` is inlined in every build.
#[inline(always)]
fn with_running<R>(read: impl FnOnce(&Cell<Option<NonNull<Header>>>) -> R) -> R {
    RUNNING
        .try_with(read)
        .unwrap_or_else(|_| unreachable!("it has no destructor"))
}

/// The caller must unset the task before it gives up the allocation.
#[inline(always)]
pub(super) fn set_running(task: Option<NonNull<Header>>) {
    with_running(|running| running.set(task));
}

/// The label of the task that is being resumed or dropped.
pub(crate) fn running_label() -> Option<Label> {
    // SAFETY: `Task` clears the pointer before it gives up the allocation.
    with_running(Cell::get).map(|header| unsafe { Header::label(header) })
}

/// Whether a task is being resumed or dropped.
#[inline]
pub(crate) fn is_task_running() -> bool {
    with_running(Cell::get).is_some()
}

/// Builds the tree `T` that thin scopes stand for.
pub(in crate::kernel) trait Promote<T> {
    fn promote(&self) -> &T;
}

/// Lends a tree `T`, or else thin scopes `S`, to the code further down this thread's stack.
pub(in crate::kernel) struct Current<T: 'static, S: 'static> {
    tree: Cell<Option<NonNull<T>>>,
    /// It is never set together with `tree`.
    thin: Cell<Option<NonNull<Thin<'static, T, S>>>>,
}

struct Thin<'a, T, S> {
    scopes: &'a S,
    builder: &'a dyn Promote<T>,
}

/// Puts back what was current before. Calls nest, since a process may await a launch.
struct Outer<'a, T: 'static, S: 'static> {
    current: &'a Current<T, S>,
    tree: Option<NonNull<T>>,
    thin: Option<NonNull<Thin<'static, T, S>>>,
    task: Option<NonNull<Header>>,
}

impl<T, S> Drop for Outer<'_, T, S> {
    #[inline]
    fn drop(&mut self) {
        self.current.tree.set(self.tree);
        self.current.thin.set(self.thin);
        set_running(self.task);
    }
}

impl<T, S> Current<T, S> {
    pub(in crate::kernel) const fn new() -> Self {
        let (tree, thin) = (Cell::new(None), Cell::new(None));
        Self { tree, thin }
    }

    #[inline]
    fn replace(&self, tree: Option<&T>, thin: Option<&Thin<'_, T, S>>) -> Outer<'_, T, S> {
        Outer {
            current: self,
            tree: self.tree.replace(tree.map(NonNull::from)),
            thin: self.thin.replace(thin.map(|it| NonNull::from(it).cast())),
            task: with_running(Cell::take),
        }
    }

    /// Makes `tree` the current one during `drive`.
    #[inline]
    pub(in crate::kernel) fn enter_tree<R>(&self, tree: &T, drive: impl FnOnce() -> R) -> R {
        let _outer = self.replace(Some(tree), None);
        drive()
    }

    /// Makes `scopes` current during `drive`, or from their promotion on, the tree that `builder` gives.
    #[inline]
    pub(in crate::kernel) fn enter_thin<R>(
        &self,
        scopes: &S,
        builder: &dyn Promote<T>,
        drive: impl FnOnce() -> R,
    ) -> R {
        let thin = Thin { scopes, builder };
        let _outer = self.replace(None, Some(&thin));
        drive()
    }

    /// Calls `read` with the current tree, if there is one. Thin scopes have none.
    #[inline(always)]
    pub(in crate::kernel) fn with_tree<R>(&self, read: impl FnOnce(Option<&T>) -> R) -> R {
        // SAFETY: the pointer is set only while `enter_tree` or `enter_thin`, further up this stack, borrows
        // the tree. `read` must accept any lifetime, so it cannot keep the reference.
        read(self.tree.get().map(|tree| unsafe { tree.as_ref() }))
    }

    /// Calls `read` with the current thin scopes, unless there are none or they have been promoted.
    #[inline(always)]
    pub(in crate::kernel) fn with_thin<R>(&self, read: impl FnOnce(Option<&S>) -> R) -> R {
        // SAFETY: as in `with_tree`.
        read(self.thin.get().map(|thin| unsafe { thin.as_ref() }.scopes))
    }

    /// Like [`with_tree`](Self::with_tree), but first promotes any thin scopes.
    #[inline(always)]
    pub(in crate::kernel) fn with_promoted_tree<R>(&self, read: impl FnOnce(Option<&T>) -> R) -> R {
        let tree = self.tree.get().or_else(|| self.promote());
        // SAFETY: as in `with_tree`.
        read(tree.map(|tree| unsafe { tree.as_ref() }))
    }

    #[cold]
    fn promote(&self) -> Option<NonNull<T>> {
        // SAFETY: as in `with_tree`. The tree is borrowed from the builder, so it too outlives the
        // `enter_thin`, which unsets it.
        let tree = NonNull::from(unsafe { self.thin.take()?.as_ref() }.builder.promote());
        self.tree.set(Some(tree));
        Some(tree)
    }
}
