//! A value that is written once and then read, in one allocation with one atomic word.
//!
//! Beside the value is a header `H`, which holds nothing of the value's type. An [`OnceHeader`] reaches only
//! that, so a scope or a timer may hold one for longer than the value's borrows last, and on any thread.
//!
//! | Field | Access |
//! |---|---|
//! | `state`, `header`, `free` | Any handle, by shared reference. The last handle frees the allocation. |
//! | `value`, before `FULL` | Only the call of `write` that has set `CLAIMED` |
//! | `value`, after `FULL` | The only reader, through its `&mut`. Once there is `CLONED`, any reader, under the lock of `copy`. |
//! | `value`, at the end | The last writer or reader, which drops it |

use std::alloc::Layout;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::heap;
use crate::base::sync::{AtomicU64, Mutex, Ordering::*};

/// A call of `write` or `close` has come first.
const CLAIMED: u64 = 1;
/// The value has been written. It excludes a successful `close`.
const FULL: u64 = 1 << 1;
/// A reader has asked for the writer to be told of it.
const WATCHED: u64 = 1 << 2;
/// The reader has been cloned, so that reading copies the value.
const CLONED: u64 = 1 << 3;
const FLAGS: u64 = (1 << 4) - 1;
/// The unit of the count of writers and readers.
const TYPED: u64 = 1 << 4;
/// The unit of the count of headers. The writers and readers have one between them.
const UNTYPED: u64 = 1 << 34;
/// The top bit of each count, which only leaked handles can reach.
const OVERFLOW: u64 = 1 << 33 | 1 << 63;

#[repr(C)]
struct Allocation<H, T> {
    prefix: Prefix<H>,
    value: UnsafeCell<Option<T>>,
    copy: Mutex<Option<CloneFn<T>>>,
}

/// `T::clone`, which only a call of `OnceReader::clone` can name.
type CloneFn<T> = fn(&T) -> T;

struct Prefix<H> {
    state: AtomicU64,
    header: H,
    free: unsafe fn(NonNull<Prefix<H>>),
}

pub(crate) struct OnceWriter<H, T>(Typed<H, T>);

pub(crate) struct OnceReader<H, T>(Typed<H, T>);

/// What any handle may do with a cell. A clone keeps the header alive, but not the value.
pub(crate) struct OnceHeader<H>(NonNull<Prefix<H>>);

/// A share of the value. `UnsafeCell` makes it invariant in `T`.
struct Typed<H, T> {
    /// The one share of the header that the writers and readers have between them.
    header: ManuallyDrop<OnceHeader<H>>,
    _allocation: PhantomData<NonNull<Allocation<H, T>>>,
}

// SAFETY: threads share the header, and take turns with the value, as with an `Arc<(H, Mutex<T>)>`.
unsafe impl<H: Send + Sync, T: Send> Send for Typed<H, T> {}
// SAFETY: the same.
unsafe impl<H: Send + Sync, T: Send> Sync for Typed<H, T> {}
// SAFETY: it never touches the value, so it is like an `Arc<H>`.
unsafe impl<H: Send + Sync> Send for OnceHeader<H> {}
// SAFETY: the same.
unsafe impl<H: Send + Sync> Sync for OnceHeader<H> {}

impl<H> OnceHeader<H> {
    #[inline]
    pub(crate) fn header(&self) -> &H {
        &self.prefix().header
    }

    /// Whether `write` or `close` has been called.
    #[inline]
    pub(crate) fn is_claimed(&self) -> bool {
        self.prefix().state.load(Acquire) & CLAIMED != 0
    }

    /// Makes every later `write` fail. Returns false if a `write` or a `close` came first.
    #[inline]
    pub(crate) fn close(&self) -> bool {
        self.prefix().state.fetch_or(CLAIMED, AcqRel) & CLAIMED == 0
    }

    /// Makes `write` report that a reader waits. Returns false if the value is there already.
    #[inline]
    pub(crate) fn watch(&self) -> bool {
        self.prefix().state.fetch_or(WATCHED, AcqRel) & FULL == 0
    }

    #[inline]
    fn prefix(&self) -> &Prefix<H> {
        // SAFETY: this handle keeps the allocation alive.
        unsafe { self.0.as_ref() }
    }

    fn add_share(&self, unit: u64) {
        if self.prefix().state.fetch_add(unit, Relaxed) & OVERFLOW != 0 {
            std::process::abort();
        }
    }
}

impl<H> Clone for OnceHeader<H> {
    fn clone(&self) -> Self {
        self.add_share(UNTYPED);
        Self(self.0)
    }
}

impl<H, T> OnceWriter<H, T> {
    /// Makes an empty cell, and returns its two ends. The header is made last, so that it is written in place.
    #[inline]
    pub(crate) fn pair(header: impl FnOnce() -> H) -> (Self, OnceReader<H, T>) {
        // SAFETY: the layout holds the state, so it is not empty.
        let raw = unsafe { heap::allocate(Layout::new::<Allocation<H, T>>()) }.cast();
        let allocation = Allocation {
            prefix: Prefix {
                state: AtomicU64::new(2 * TYPED + UNTYPED),
                header: header(),
                free: free::<H, T>,
            },
            value: UnsafeCell::new(None),
            copy: Mutex::new(None),
        };
        // SAFETY: the block is new, and has this type's layout.
        unsafe { raw.write(allocation) };
        (Self(Typed::new(raw)), OnceReader(Typed::new(raw)))
    }

    #[inline]
    pub(crate) fn get(&self) -> &OnceHeader<H> {
        &self.0.header
    }

    /// Writes the value, and returns whether a reader has called `watch`. Gives the value back if a `write`
    /// or a `close` came first.
    #[inline]
    pub(crate) fn write(&self, value: T) -> Result<bool, T> {
        if !self.get().close() {
            return Err(value);
        }
        let cell = self.0.get();
        // SAFETY: this call has set `CLAIMED`, and no reader touches the value before `FULL`.
        unsafe { cell.value.get().write(Some(value)) };
        Ok(cell.prefix.state.fetch_add(FULL, AcqRel) & WATCHED != 0)
    }
}

impl<H, T> OnceReader<H, T> {
    #[inline]
    pub(crate) fn get(&self) -> &OnceHeader<H> {
        &self.0.header
    }

    /// Moves the value out, or copies it if the reader has ever been cloned. Returns `None` if it has not been
    /// written, and `Some(None)` if it has been moved out already.
    #[inline]
    pub(crate) fn read(&mut self) -> Option<Option<T>> {
        let cell = self.0.get();
        match cell.prefix.state.load(Acquire) & (FULL | CLONED) {
            0 | CLONED => None,
            // SAFETY: the writer is done. A clone sets `CLONED` while it borrows a reader, so this load
            // would have seen that. This is therefore the only reader, and it is borrowed exclusively.
            FULL => Some(unsafe { (*cell.value.get()).take() }),
            _ => {
                let copy = cell.copy.lock();
                // SAFETY: the writer is done, and every reader now takes this lock.
                let value = unsafe { (*cell.value.get()).as_ref() };
                Some(value.zip(*copy).map(|(value, copy)| copy(value)))
            }
        }
    }
}

impl<H, T: Clone> Clone for OnceReader<H, T> {
    fn clone(&self) -> Self {
        let cell = self.0.get();
        if cell.prefix.state.load(Acquire) & CLONED == 0 {
            *cell.copy.lock() = Some(T::clone);
            cell.prefix.state.fetch_or(CLONED, AcqRel);
        }
        self.get().add_share(TYPED);
        Self(Typed::new(self.0.raw()))
    }
}

impl<H, T> Typed<H, T> {
    /// Takes over a share that has been counted.
    #[inline]
    fn new(raw: NonNull<Allocation<H, T>>) -> Self {
        Self {
            header: ManuallyDrop::new(OnceHeader(raw.cast())),
            _allocation: PhantomData,
        }
    }

    #[inline]
    fn raw(&self) -> NonNull<Allocation<H, T>> {
        self.header.0.cast()
    }

    #[inline]
    fn get(&self) -> &Allocation<H, T> {
        // SAFETY: this handle keeps the allocation alive.
        unsafe { self.raw().as_ref() }
    }
}

impl<H, T> Drop for Typed<H, T> {
    #[inline]
    fn drop(&mut self) {
        let state = &self.get().prefix.state;
        if state.load(Acquire) & !FLAGS == TYPED + UNTYPED {
            // SAFETY: this is the only handle, so no other can be made.
            unsafe {
                let value = (*self.get().value.get()).take();
                free::<H, T>(self.header.0);
                return drop(value);
            }
        }
        if state.fetch_sub(TYPED, AcqRel) & (UNTYPED - TYPED) == TYPED {
            // This gives up the share that the writers and readers had, even if the value's drop panics.
            let _header = OnceHeader(self.header.0);
            // SAFETY: no other writer or reader is left, and `_header` keeps the allocation alive.
            drop(unsafe { (*self.get().value.get()).take() });
        }
    }
}

impl<H> Drop for OnceHeader<H> {
    fn drop(&mut self) {
        let prefix = self.prefix();
        let free = prefix.free;
        if prefix.state.fetch_sub(UNTYPED, AcqRel) & !FLAGS == UNTYPED {
            // SAFETY: this was the last handle, and the last writer or reader has taken the value.
            unsafe { free(self.0) };
        }
    }
}

/// # Safety
///
/// The allocation must have been made for `T`, and have no handle left. It must hold no value, since this may
/// run on any thread, and after the value's borrows have ended.
#[inline]
unsafe fn free<H, T>(raw: NonNull<Prefix<H>>) {
    // SAFETY: under `repr(C)` the block starts with its prefix, and `pair` allocated it with this layout.
    unsafe {
        raw.cast::<Allocation<H, T>>().drop_in_place();
        heap::free(raw.cast(), Layout::new::<Allocation<H, T>>());
    }
}
