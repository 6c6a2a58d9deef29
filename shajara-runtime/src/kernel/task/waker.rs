//! Wakers that borrow their target, so that a poll costs no atomic operation.

use std::mem::ManuallyDrop;
use std::num::NonZero;
use std::ptr;
use std::sync::Arc;
use std::task::{RawWaker, RawWakerVTable, Wake, Waker};

/// Calls `poll` with a waker for `target`. Clones of that waker are counted as usual.
#[inline(always)]
pub(crate) fn with_waker<W, R>(target: &Arc<W>, poll: impl FnOnce(&Waker) -> R) -> R
where
    W: Wake + Send + Sync + 'static,
{
    // SAFETY: this copy of the `Arc` has no count of its own. It is never dropped or given away by
    // value, and `target` keeps the allocation alive for as long as it is lent.
    let copy = unsafe { ptr::read(target) };
    poll(&ManuallyDrop::new(Waker::from(copy)))
}

/// The target of a waker that lives only for one poll, and whose clones are other wakers.
pub(crate) trait WakeInPlace: Sync + Sized {
    fn wake_by_ref(&self);

    /// Returns the waker that stands for a clone.
    fn to_waker(&self) -> Waker;

    /// The data of the waker that [`with_waker_in_place`] makes of this.
    #[inline(always)]
    fn address(&self) -> Option<NonZero<usize>> {
        NonZero::new(ptr::from_ref(self).addr())
    }
}

/// Calls `poll` with a waker whose data is the address of `target`.
#[inline(always)]
pub(crate) fn with_waker_in_place<W: WakeInPlace, R>(
    target: &W,
    poll: impl FnOnce(&Waker) -> R,
) -> R {
    unsafe fn clone<W: WakeInPlace>(target: *const ()) -> RawWaker {
        // SAFETY: the only waker with this vtable is the one below, which borrows its target.
        let waker = ManuallyDrop::new(unsafe { &*target.cast::<W>() }.to_waker());
        RawWaker::new(waker.data(), waker.vtable())
    }

    unsafe fn wake_by_ref<W: WakeInPlace>(target: *const ()) {
        // SAFETY: as in `clone`.
        unsafe { &*target.cast::<W>() }.wake_by_ref();
    }

    let vtable =
        const { &RawWakerVTable::new(clone::<W>, wake_by_ref::<W>, wake_by_ref::<W>, |_| ()) };
    // SAFETY: the waker is only lent, and no clone refers to `target`, which any thread may use.
    let waker = unsafe { Waker::new(ptr::from_ref(target).cast(), vtable) };
    poll(&ManuallyDrop::new(waker))
}
