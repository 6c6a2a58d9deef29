//! A value under a lock that others may take without knowing the value's type.
//!
//! A scope must be able to close its channels, but must never own one of their messages, which
//! may borrow for less long than the scope lives, or be tied to another thread.

use std::cell::UnsafeCell;

use crate::base::sync::{Arc, Mutex};

/// A `T` that is guarded by the mutex of a shared `S`.
pub(crate) struct Paired<S, T> {
    shared: Arc<Mutex<S>>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only under the lock, as in a `Mutex<T>`.
unsafe impl<S: Send, T: Send> Sync for Paired<S, T> {}

impl<S, T> Paired<S, T> {
    pub(crate) fn new(shared: Arc<Mutex<S>>, value: T) -> Self {
        let value = UnsafeCell::new(value);
        Self { shared, value }
    }

    pub(crate) fn shared(&self) -> &Arc<Mutex<S>> {
        &self.shared
    }

    /// Calls `change` with both halves, under the lock.
    #[inline(always)]
    pub(crate) fn with<R>(&self, change: impl FnOnce(&mut S, &mut T) -> R) -> R {
        let mut guard = self.shared.lock();
        // SAFETY: this is the only way to the value, and it always holds the same lock.
        change(&mut guard, unsafe { &mut *self.value.get() })
    }
}
