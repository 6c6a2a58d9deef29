//! Passes a value up one thread's stack, with no lock.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use super::stack::with_stack;

/// Lets the code inside a call of [`receive`](Self::receive) give a `T` to that call.
///
/// Its address tells it from every other, so it has a size. It is invariant, so both sides mean the
/// same `T`. It holds no value, and none leaves its thread, so any thread may use it.
pub(crate) struct Handoff<T>(PhantomData<fn(T) -> T>, #[expect(dead_code)] u8);

/// The address of the handoff that a call of `receive` is for, until that call has been given its value.
pub(super) type Receiver = Cell<*const ()>;

/// What that call keeps on its stack.
#[repr(C)]
struct Slot<T> {
    receiver: Receiver,
    value: Cell<Option<T>>,
}

impl<T> Handoff<T> {
    pub(crate) const fn new() -> Self {
        Self(PhantomData, 0)
    }

    /// Runs `work`, and returns the value that it has given.
    #[inline(always)]
    pub(crate) fn receive(&self, work: impl FnOnce()) -> Option<T> {
        struct Outer(Option<NonNull<Receiver>>);

        impl Drop for Outer {
            #[inline(always)]
            fn drop(&mut self) {
                with_stack(|stack| stack.receiver.set(self.0));
            }
        }

        let slot = Slot {
            receiver: Cell::new(ptr::from_ref(self).cast()),
            value: Cell::new(None),
        };
        let own = Some(NonNull::from(&slot).cast());
        let outer = Outer(with_stack(|stack| stack.receiver.replace(own)));
        work();
        drop(outer);
        slot.value.into_inner()
    }

    /// Moves `value` to this handoff's `receive`, if that is the innermost on this thread and has been
    /// given nothing yet. Returns whether it has.
    #[inline(always)]
    pub(crate) fn give(&self, value: &mut Option<T>) -> bool {
        let Some(innermost) = with_stack(|stack| stack.receiver.get()) else {
            return false;
        };
        // SAFETY: it is the first field of the slot of a `receive` further up this stack.
        let receiver = unsafe { innermost.as_ref() };
        if receiver.get() != ptr::from_ref(self).cast() {
            return false;
        }
        receiver.set(ptr::null());
        // SAFETY: that call borrows the handoff at this address, which is therefore `self`. So the slot is
        // for this `T`.
        (unsafe { innermost.cast::<Slot<T>>().as_ref() }.value).set(value.take());
        true
    }
}
