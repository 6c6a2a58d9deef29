//! Closures that are kept, or sent to a thread, without their lifetime.

use std::any::Any;
use std::mem::transmute;
use std::sync::Arc;

use super::{Cx, Task};
use crate::ScopeError;

/// Makes a closure for a pool thread out of one that borrows.
///
/// The caller's process must not resume past its wait, or be dropped, until the closure has been
/// called or dropped (the second invariant).
pub(crate) fn erase_job<'a>(job: Box<dyn FnOnce() + Send + 'a>) -> Box<dyn FnOnce() + Send> {
    // SAFETY: only the lifetime changes, and the caller outwaits the closure.
    unsafe { transmute(job) }
}

/// What a handler starts: a task, and its `Join` for a type that the asker knows.
type Started = (Task, Box<dyn Any>);

/// The handler of a `guard!`, as its scope keeps it.
#[derive(Clone)]
pub(crate) struct Handler(Arc<dyn Fn(ScopeError) -> Started>);

// SAFETY: a handler is used only by processes of the tree that holds it, one at a time, and its
// clones end with their call. The future of its `guard!` holds a witness of the closure, so the
// tree leaves its thread only if the closure is `Send`.
unsafe impl Send for Handler {}

impl Handler {
    pub(crate) fn start(&self, error: ScopeError) -> Started {
        (self.0)(error)
    }
}

/// The caller must give the result to a scope, and hold a witness of the closure and of the work
/// that it makes until that scope has converged (the third invariant).
pub(crate) fn erase_handler<'a>(_: Cx<'_>, start: impl Fn(ScopeError) -> Started + 'a) -> Handler {
    let start: Arc<dyn Fn(ScopeError) -> Started + 'a> = Arc::new(start);
    // SAFETY: only the lifetime changes, and a scope drops its handler before it converges.
    Handler(unsafe {
        transmute::<Arc<dyn Fn(ScopeError) -> Started + 'a>, Arc<dyn Fn(ScopeError) -> Started>>(
            start,
        )
    })
}

/// Held by a frame while another thread uses what the frame borrows.
///
/// The tree never drops such a frame. If a panic of the runtime's own unwinds it, nothing can keep
/// the thread from freed memory but the end of the program.
pub(crate) struct Loan(());

impl Loan {
    pub(crate) fn new() -> Self {
        Self(())
    }

    pub(crate) fn repay(self) {
        std::mem::forget(self);
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        std::process::abort();
    }
}
