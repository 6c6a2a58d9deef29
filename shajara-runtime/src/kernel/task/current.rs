//! What this thread is working on: the task that it is resuming, and that task's tree or thin scopes.

use std::cell::Cell;
use std::ptr::NonNull;

use super::allocation::Header;
use crate::base::label::Label;
use crate::base::local::with_local;
use crate::base::sync::LocalKey;

thread_local! {
    /// It is set only while the task's allocation is alive.
    static RUNNING: Cell<Option<NonNull<Header>>> = const { Cell::new(None) };
}

/// The caller must unset the task before it gives up the allocation.
#[inline(always)]
pub(super) fn set_running(task: Option<NonNull<Header>>) {
    with_local(&RUNNING, |running| running.set(task));
}

/// The label of the task that is being resumed or dropped.
pub(crate) fn running_label() -> Option<Label> {
    // SAFETY: `Task` clears the pointer before it gives up the allocation.
    with_local(&RUNNING, Cell::get).map(|header| unsafe { Header::label(header) })
}

/// Whether a task is being resumed or dropped.
#[inline]
pub(crate) fn is_task_running() -> bool {
    with_local(&RUNNING, Cell::get).is_some()
}

/// Builds the tree `T` that thin scopes stand for.
pub(in crate::kernel) trait Promote<T> {
    fn promote(&self) -> &T;
}

/// Lends a tree `T`, or else thin scopes `S`, to the code further down this thread's stack.
pub(in crate::kernel) struct Current<T: 'static, S: 'static>(
    pub(in crate::kernel) &'static LocalKey<Lent<T, S>>,
);

/// What a thread has been lent. The two are never set together.
pub(in crate::kernel) struct Lent<T: 'static, S: 'static> {
    tree: Cell<Option<NonNull<T>>>,
    thin: Cell<Option<NonNull<Thin<'static, T, S>>>>,
}

impl<T, S> Lent<T, S> {
    pub(in crate::kernel) const fn nothing() -> Self {
        let (tree, thin) = (Cell::new(None), Cell::new(None));
        Self { tree, thin }
    }
}

struct Thin<'a, T, S> {
    scopes: &'a S,
    builder: &'a dyn Promote<T>,
}

/// Puts back what was current before. Calls nest, since a process may await a launch.
struct Outer<T: 'static, S: 'static> {
    current: Current<T, S>,
    tree: Option<NonNull<T>>,
    thin: Option<NonNull<Thin<'static, T, S>>>,
    task: Option<NonNull<Header>>,
}

impl<T, S> Drop for Outer<T, S> {
    #[inline(always)]
    fn drop(&mut self) {
        with_local(self.current.0, |lent| {
            lent.tree.set(self.tree);
            lent.thin.set(self.thin);
        });
        set_running(self.task);
    }
}

impl<T, S> Current<T, S> {
    #[inline(always)]
    fn replace(self, tree: Option<&T>, thin: Option<&Thin<'_, T, S>>) -> Outer<T, S> {
        let (tree, thin) = (
            tree.map(NonNull::from),
            thin.map(|it| NonNull::from(it).cast()),
        );
        let (tree, thin) = with_local(self.0, |lent| {
            (lent.tree.replace(tree), lent.thin.replace(thin))
        });
        Outer {
            current: self,
            tree,
            thin,
            task: with_local(&RUNNING, Cell::take),
        }
    }

    /// Makes `tree` the current one during `drive`.
    #[inline(always)]
    pub(in crate::kernel) fn enter_tree<R>(self, tree: &T, drive: impl FnOnce() -> R) -> R {
        let _outer = self.replace(Some(tree), None);
        drive()
    }

    /// Makes `scopes` current during `drive`, or from their promotion on, the tree that `builder` gives.
    #[inline(always)]
    pub(in crate::kernel) fn enter_thin<R>(
        self,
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
    pub(in crate::kernel) fn with_tree<R>(self, read: impl FnOnce(Option<&T>) -> R) -> R {
        let tree = with_local(self.0, |lent| lent.tree.get());
        // SAFETY: the pointer is set only while `enter_tree` or `enter_thin`, further up this stack, borrows
        // the tree. `read` must accept any lifetime, so it cannot keep the reference.
        read(tree.map(|tree| unsafe { tree.as_ref() }))
    }

    /// Calls `read` with the current thin scopes, unless there are none or they have been promoted.
    #[inline(always)]
    pub(in crate::kernel) fn with_thin<R>(self, read: impl FnOnce(Option<&S>) -> R) -> R {
        let thin = with_local(self.0, |lent| lent.thin.get());
        // SAFETY: as in `with_tree`.
        read(thin.map(|thin| unsafe { thin.as_ref() }.scopes))
    }

    /// Like [`with_tree`](Self::with_tree), but first promotes any thin scopes.
    #[inline(always)]
    pub(in crate::kernel) fn with_promoted_tree<R>(self, read: impl FnOnce(Option<&T>) -> R) -> R {
        let tree = with_local(self.0, |lent| lent.tree.get()).or_else(|| self.promote());
        // SAFETY: as in `with_tree`.
        read(tree.map(|tree| unsafe { tree.as_ref() }))
    }

    #[cold]
    fn promote(self) -> Option<NonNull<T>> {
        let thin = with_local(self.0, |lent| lent.thin.take())?;
        // SAFETY: as in `with_tree`. The tree is borrowed from the builder, so it too outlives the
        // `enter_thin`, which unsets it.
        let tree = NonNull::from(unsafe { thin.as_ref() }.builder.promote());
        with_local(self.0, |lent| lent.tree.set(Some(tree)));
        Some(tree)
    }
}
