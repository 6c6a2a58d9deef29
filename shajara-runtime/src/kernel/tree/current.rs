//! How an operation finds the tree, or the thin scopes, of the running frame.

use slotmap::Key;

use super::{State, ThinPoll, Tree};
use crate::kernel::task::{Current, Lend, Lent, ProcessKey, as_caller};

struct Kernel;

impl Lend for Kernel {
    type Tree = Tree;
    type Thin<'a> = ThinPoll<'a>;

    fn promote<'a>(thin: &'a ThinPoll<'_>) -> &'a Tree {
        thin.promote()
    }
}

thread_local! {
    static LENT: Lent<Kernel> = const { Lent::nothing() };
}

const CURRENT: Current<Kernel> = Current(&LENT);

/// Makes `tree` the current one during `drive`.
#[inline]
pub(in crate::kernel) fn enter_tree<R>(tree: &Tree, drive: impl FnOnce() -> R) -> R {
    as_caller(ProcessKey::null(), || {
        CURRENT.enter(Some(tree), None, drive)
    })
}

/// Makes `thin` current during `drive`, until it is promoted. `tree` is the one that it is in.
#[inline(always)]
pub(super) fn enter_thin<R>(
    tree: Option<&Tree>,
    thin: &ThinPoll<'_>,
    drive: impl FnOnce() -> R,
) -> R {
    CURRENT.enter(tree, Some(thin), drive)
}

/// Calls `read` with the current tree, if there is one. If the running frame is thin, the tree's running
/// process is the one above that frame.
#[inline(always)]
pub(in crate::kernel) fn with_tree<R>(read: impl FnOnce(Option<&Tree>) -> R) -> R {
    CURRENT.with_tree(read)
}

/// Makes the running frame a process, if it is thin.
#[inline(always)]
pub(crate) fn promote() {
    CURRENT.promote();
}

/// Like [`with_tree`], but first promotes any thin scopes.
#[inline(always)]
pub(in crate::kernel) fn with_promoted_tree<R>(read: impl FnOnce(Option<&Tree>) -> R) -> R {
    promote();
    with_tree(read)
}

/// Calls `read` with the current poll of thin scopes, if the running frame is thin.
#[inline(always)]
pub(super) fn with_thin<R>(read: impl FnOnce(Option<&ThinPoll<'_>>) -> R) -> R {
    CURRENT.with_thin(read)
}

#[inline(always)]
pub(in crate::kernel) fn is_thin() -> bool {
    with_thin(|thin| thin.is_some())
}

/// Calls `read` with the tree of the running process, which is first promoted if it is thin, and gets its
/// scope if it is a bare item. Only a primitive may call this.
#[inline(always)]
pub(in crate::kernel) fn current<R>(read: impl FnOnce(&Tree) -> R) -> R {
    with_process(
        #[inline(always)]
        |tree| {
            tree.state.borrow_mut().give_scope(tree.running.get());
            read(tree)
        },
    )
}

/// Like [`current`], for an operation that does not depend on which scope the process is in.
#[inline(always)]
pub(in crate::kernel) fn with_process<R>(read: impl FnOnce(&Tree) -> R) -> R {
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

/// Calls `change` with the current poll, if the running frame is thin.
#[inline(always)]
pub(super) fn if_thin<R>(change: impl FnOnce(&ThinPoll<'_>) -> R) -> Option<R> {
    with_thin(|thin| thin.map(change))
}

/// Like [`with_thin`], for a frame that has an `Err`. A recording follows one only in a tree.
pub(super) fn with_unrecorded_thin<R>(read: impl FnOnce(Option<&ThinPoll<'_>>) -> R) -> R {
    with_thin(|thin| read(thin.filter(|thin| !thin.is_recorded())))
}

pub(super) fn is_thin_unrecorded() -> bool {
    with_unrecorded_thin(|thin| thin.is_some())
}
