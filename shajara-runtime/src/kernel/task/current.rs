//! The tree, or the thin scopes, that this thread is polling.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::base::local::with_local;
use crate::base::sync::LocalKey;

/// The types that a thread can be lent.
pub(in crate::kernel) trait Lend: 'static {
    type Tree;
    /// A poll of thin scopes, which borrows from the stack.
    type Thin<'a>;

    /// Moves the scopes into their tree, which is built now if they have none.
    fn promote<'a>(thin: &'a Self::Thin<'_>) -> &'a Self::Tree;
}

/// Lends a tree and thin scopes to the code further down this thread's stack.
pub(in crate::kernel) struct Current<L: Lend>(pub(in crate::kernel) &'static LocalKey<Lent<L>>);

/// What a thread has been lent. Thin scopes come with a tree if they are under one of its processes.
pub(in crate::kernel) struct Lent<L: Lend> {
    tree: Cell<Option<NonNull<L::Tree>>>,
    thin: Cell<Option<NonNull<L::Thin<'static>>>>,
}

impl<L: Lend> Lent<L> {
    pub(in crate::kernel) const fn nothing() -> Self {
        let (tree, thin) = (Cell::new(None), Cell::new(None));
        Self { tree, thin }
    }
}

/// Puts back what was current before. Calls nest, since a process may await a launch.
struct Outer<L: Lend> {
    current: Current<L>,
    tree: Option<NonNull<L::Tree>>,
    thin: Option<NonNull<L::Thin<'static>>>,
}

impl<L: Lend> Drop for Outer<L> {
    #[inline(always)]
    fn drop(&mut self) {
        with_local(self.current.0, |lent| {
            lent.tree.set(self.tree);
            lent.thin.set(self.thin);
        });
    }
}

impl<L: Lend> Current<L> {
    /// Makes exactly these current during `drive`.
    #[inline(always)]
    pub(in crate::kernel) fn enter<R>(
        self,
        tree: Option<&L::Tree>,
        thin: Option<&L::Thin<'_>>,
        drive: impl FnOnce() -> R,
    ) -> R {
        let thin = thin.map(|thin| NonNull::from(thin).cast());
        let (tree, thin) = with_local(self.0, |lent| {
            let tree = lent.tree.replace(tree.map(NonNull::from));
            (tree, lent.thin.replace(thin))
        });
        let _outer = Outer {
            current: self,
            tree,
            thin,
        };
        drive()
    }

    /// Calls `read` with the current tree, if there is one.
    #[inline(always)]
    pub(in crate::kernel) fn with_tree<R>(self, read: impl FnOnce(Option<&L::Tree>) -> R) -> R {
        let tree = with_local(self.0, |lent| lent.tree.get());
        // SAFETY: the pointer is set only while `enter`, further up this stack, borrows the tree.
        // `read` must accept any lifetime, so it cannot keep the reference.
        read(tree.map(|tree| unsafe { tree.as_ref() }))
    }

    /// Calls `read` with the current thin scopes, unless there are none or they have been promoted.
    #[inline(always)]
    pub(in crate::kernel) fn with_thin<R>(self, read: impl FnOnce(Option<&L::Thin<'_>>) -> R) -> R {
        let thin = with_local(self.0, |lent| lent.thin.get());
        // SAFETY: as in `with_tree`. `read` must accept any inner lifetime too, so it cannot use the
        // `'static` that stands for the real one.
        read(thin.map(|thin| unsafe { thin.as_ref() }))
    }

    /// Promotes the current thin scopes, if there are any. Their tree is current from then on.
    #[inline(always)]
    pub(in crate::kernel) fn promote(self) {
        if let Some(thin) = with_local(self.0, |lent| lent.thin.get()) {
            self.replace_with_tree(thin);
        }
    }

    #[cold]
    fn replace_with_tree(self, thin: NonNull<L::Thin<'static>>) {
        with_local(self.0, |lent| lent.thin.set(None));
        // SAFETY: as in `with_thin`. The tree is borrowed from the scopes, so it too outlives the
        // `enter` that has lent those, and which unsets it.
        let tree = NonNull::from(L::promote(unsafe { thin.as_ref() }));
        with_local(self.0, |lent| lent.tree.set(Some(tree)));
    }
}
