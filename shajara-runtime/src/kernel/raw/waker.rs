//! A waker that borrows its `Arc`, so that a poll costs no atomic operation.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{Wake, Waker};

/// Calls `poll` with a waker for `target`. Clones of that waker are counted as usual.
#[inline(always)]
pub(crate) fn with_waker<W, R>(target: &Arc<W>, poll: impl FnOnce(&Waker) -> R) -> R
where
    W: Wake + Send + Sync + 'static,
{
    // SAFETY: this copy of the `Arc` has no count of its own. It is never dropped or given away by
    // value, and `target` keeps the allocation alive for as long as it is lent.
    let copy = unsafe { std::ptr::read(target) };
    poll(&ManuallyDrop::new(Waker::from(copy)))
}
