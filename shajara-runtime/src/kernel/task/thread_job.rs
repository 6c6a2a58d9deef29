//! A closure that another thread runs, and that may borrow from the process that waits for it.

use std::marker::PhantomData;
use std::mem::transmute;

use crate::base::sync::{Arc, Mutex};

type Closure<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Keeps what a closure borrows alive until the closure has returned or been dropped.
///
/// The closure runs under the lock, and this takes the lock when it is dropped.
pub(crate) struct ThreadJob<'a> {
    closure: Arc<Mutex<Option<Closure<'static>>>>,
    /// False for a `'static` closure, which may go on after this is dropped.
    borrows: bool,
    _borrow: PhantomData<&'a ()>,
}

impl<'a> ThreadJob<'a> {
    pub(crate) fn borrowing(closure: Closure<'a>) -> Self {
        // SAFETY: only the lifetime changes. `drop` takes the closure or waits for its return, and
        // a frame's locals are never forgotten (the first invariant).
        let closure = unsafe { transmute::<Closure<'a>, Closure<'static>>(closure) };
        let mut job = Self::owned(closure);
        job.borrows = true;
        job
    }

    pub(crate) fn owned(closure: Closure<'static>) -> Self {
        Self {
            closure: Arc::new(Mutex::new(Some(closure))),
            borrows: false,
            _borrow: PhantomData,
        }
    }

    pub(crate) fn borrows(&self) -> bool {
        self.borrows
    }

    /// Returns what the other thread calls. That runs the closure, unless it has been withdrawn.
    pub(crate) fn runner(&self) -> impl FnOnce() + Send + use<> {
        let closure = self.closure.clone();
        move || closure.lock().take().map_or((), |closure| closure())
    }

    /// Takes the closure back, if no thread has started it.
    pub(crate) fn withdraw(&self) -> Option<Closure<'a>> {
        self.closure.try_lock()?.take()
    }
}

impl Drop for ThreadJob<'_> {
    fn drop(&mut self) {
        let _unstarted = if self.borrows {
            self.closure.lock().take()
        } else {
            self.withdraw()
        };
    }
}
