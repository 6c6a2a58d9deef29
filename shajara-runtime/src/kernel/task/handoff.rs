//! Passes a value up one thread's stack, with no lock.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;

use crate::base::local::with_local;

/// Lets the code inside a call of [`receive`](Self::receive) give a `T` to that call.
///
/// Its address tells it from every other, so it has a size. It is invariant, so both sides mean the
/// same `T`. It holds no value, and none leaves its thread, so any thread may use it.
pub(crate) struct Handoff<T>(PhantomData<fn(T) -> T>, #[expect(dead_code)] u8);

/// The address of the handoff in the innermost `receive`, and of that call's `Cell<Option<T>>`.
type Receiver = (*const (), *const ());

thread_local! {
    static RECEIVER: Cell<Receiver> = const { Cell::new((ptr::null(), ptr::null())) };
}

impl<T> Handoff<T> {
    pub(crate) const fn new() -> Self {
        Self(PhantomData, 0)
    }

    /// Runs `work`, and returns the value that it has given.
    #[inline(always)]
    pub(crate) fn receive(&self, work: impl FnOnce()) -> Option<T> {
        struct Outer(Receiver);

        impl Drop for Outer {
            #[inline(always)]
            fn drop(&mut self) {
                with_local(&RECEIVER, |receiver| receiver.set(self.0));
            }
        }

        let slot = Cell::new(None::<T>);
        let own = (ptr::from_ref(self).cast(), ptr::from_ref(&slot).cast());
        let outer = Outer(with_local(&RECEIVER, |receiver| receiver.replace(own)));
        work();
        drop(outer);
        slot.into_inner()
    }

    /// Moves `value` to this handoff's `receive`, if that is the innermost on this thread and has been
    /// given nothing yet. Returns whether it has.
    #[inline(always)]
    pub(crate) fn give(&self, value: &mut Option<T>) -> bool {
        let (handoff, slot) = with_local(&RECEIVER, Cell::get);
        if handoff != ptr::from_ref(self).cast() {
            return false;
        }
        with_local(&RECEIVER, |receiver| receiver.set((ptr::null(), slot)));
        // SAFETY: a `receive` further up this stack borrows the handoff at this address, which is
        // therefore `self`. So the slot is alive, and is for this `T`.
        unsafe { &*slot.cast::<Cell<Option<T>>>() }.set(value.take());
        true
    }
}
