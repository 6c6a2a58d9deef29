//! How an operation finds the tree, or the thin scopes, of the running process.

use std::cell::RefCell;

use super::{State, ThinScopes, Tree};
use crate::kernel::task::{Current, Lent, ProcessKey, Promote};

type Thin = RefCell<ThinScopes>;

thread_local! {
    static LENT: Lent<Tree, Thin> = const { Lent::nothing() };
}

const CURRENT: Current<Tree, Thin> = Current(&LENT);

/// Makes `tree` the current one during `drive`.
#[inline]
pub(in crate::kernel) fn enter_tree<R>(tree: &Tree, drive: impl FnOnce() -> R) -> R {
    CURRENT.enter_tree(tree, drive)
}

/// Makes `scopes` current during `drive`, or from their promotion on, the tree that `builder` gives.
#[inline]
pub(in crate::kernel) fn enter_thin<R>(
    scopes: &Thin,
    builder: &dyn Promote<Tree>,
    drive: impl FnOnce() -> R,
) -> R {
    CURRENT.enter_thin(scopes, builder, drive)
}

/// Calls `read` with the current tree, if there is one. Thin scopes have none.
#[inline(always)]
pub(in crate::kernel) fn with_tree<R>(read: impl FnOnce(Option<&Tree>) -> R) -> R {
    CURRENT.with_tree(read)
}

/// Like [`with_tree`], but first promotes any thin scopes.
#[inline(always)]
pub(in crate::kernel) fn with_promoted_tree<R>(read: impl FnOnce(Option<&Tree>) -> R) -> R {
    CURRENT.with_promoted_tree(read)
}

/// Whether this thread is polling thin scopes.
#[inline(always)]
pub(in crate::kernel) fn is_thin() -> bool {
    CURRENT.with_thin(|thin| thin.is_some())
}

/// Calls `read` with the tree of the running process, which is built now if its scopes are thin. Only a
/// primitive may call this.
#[inline(always)]
pub(in crate::kernel) fn current<R>(read: impl FnOnce(&Tree) -> R) -> R {
    with_promoted_tree(
        #[inline(always)]
        |tree| read(tree.expect("a primitive runs inside a routine")),
    )
}

/// Changes the state on behalf of the running process.
#[inline(always)]
pub(in crate::kernel) fn with_running<R>(change: impl FnOnce(&mut State, ProcessKey) -> R) -> R {
    current(
        #[inline(always)]
        |tree| {
            tree.update(
                #[inline(always)]
                |state| change(state, tree.running.get()),
            )
        },
    )
}

/// Calls `change` with the current scopes, if they are thin. It must run no user code.
#[inline(always)]
pub(in crate::kernel) fn if_thin<R>(change: impl FnOnce(&mut ThinScopes) -> R) -> Option<R> {
    CURRENT.with_thin(|thin| Some(change(&mut thin?.borrow_mut())))
}
