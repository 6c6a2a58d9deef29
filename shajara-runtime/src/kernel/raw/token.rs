//! The zero-size types that carry lifetimes and `Send` through a frame, and `call!`.

use std::marker::PhantomData;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::base::label::{Line, Site};
use crate::kernel::routine::{Definition, Routine};
use crate::kernel::schedule::{Signals, signals};
use crate::kernel::{trail, unwind};

/// Proof that code stands directly in a frame, in a scope that `'env` outlives.
#[derive(Clone, Copy)]
pub struct Cx<'env>(PhantomData<fn(&'env ()) -> &'env ()>);

impl Cx<'_> {
    /// # Safety
    ///
    /// The token must reach only primitives whose futures are awaited at once, in a frame whose
    /// type captures it. `'env` must be `'static` unless that frame is the entry of a new scope.
    #[allow(clippy::new_without_default)]
    #[inline]
    #[must_use]
    pub const unsafe fn new() -> Self {
        Self(PhantomData)
    }

    /// `call!`: resumes `routine` where it lies.
    #[inline]
    pub fn call<'a, R: Routine>(self, routine: &'a mut R, line: &'static Line) -> Call<'a, R> {
        Call(routine, line)
    }
}

/// The token of a `call!` that stands where a frame's opening `defer!`s end.
pub struct Forwarding<'env>(pub Cx<'env>);

impl Forwarding<'_> {
    /// `call!`. A process that must stop goes on into `routine` only if that has opening `defer!`s.
    #[inline]
    pub fn call<'a, R: Routine>(
        self,
        routine: &'a mut R,
        line: &'static Line,
    ) -> Call<'a, R, true> {
        Call(routine, line)
    }
}

/// Proof that whatever a child scope's work starts may outlive that scope, and live in its caller's.
pub struct Keep(());

impl Keep {
    /// # Safety
    ///
    /// Each closure that is the scope's work must have the caller's own token, so that its daemons
    /// borrow only what the caller's could. A routine's token is `'static`, and a future has none.
    #[allow(clippy::new_without_default)]
    #[must_use]
    pub const unsafe fn new() -> Self {
        Self(())
    }
}

/// Stands, in a frame, for work of type `W` that lives in the tree, and for its value `T`, which
/// waits there until the work's scope has converged.
///
/// Until it is dropped, it keeps borrowed all that they borrow. It is `Send` if both are.
pub struct BorrowGuard<W, T>(PhantomData<Box<(W, T)>>);

impl<W, T> BorrowGuard<W, T> {
    pub(crate) const NEW: Self = Self(PhantomData);
}

/// Having a destructor is what makes the borrow checker count the drop as a use of `W` and `T`.
impl<W, T> Drop for BorrowGuard<W, T> {
    #[inline(always)]
    fn drop(&mut self) {}
}

// SAFETY: this is what would be inferred. Stating it spares the compiler the levels of recursion
// that `Box` takes.
unsafe impl<W: Send, T: Send> Send for BorrowGuard<W, T> {}

// SAFETY: a shared guard gives access to nothing.
unsafe impl<W, T> Sync for BorrowGuard<W, T> {}

/// The future of [`Cx::call`]. With `FORWARDS`, the call may stand for opening `defer!`s (rule 9).
pub struct Call<'a, R, const FORWARDS: bool = false>(&'a mut R, &'static Line);

// SAFETY: this is what would be inferred, in fewer levels of recursion.
unsafe impl<R: Send, const FORWARDS: bool> Send for Call<'_, R, FORWARDS> {}

impl<R: Routine, const FORWARDS: bool> Future for Call<'_, R, FORWARDS> {
    type Output = R::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<R::Output> {
        let Self(routine, line) = self.get_mut();
        // SAFETY: the routine is a local of the expansion, which awaits this future directly in a
        // frame and then drops the routine without moving it.
        let (mut routine, cx) = unsafe { (Pin::new_unchecked(&mut **routine), Cx::new()) };
        let callee = routine.as_mut().__pinned_definition();
        if FORWARDS && unwind::is_unstarted() && !callee.site.opening_defers {
            return unwind::stop_unstarted();
        }
        let on_panic = OnPanic(callee.site, line);
        let poll = routine.__resume(cx, context);
        mem::forget(on_panic);
        pass_outward(&poll, &callee, line, FORWARDS);
        poll
    }
}

/// Adds the `call!` at `line` to the trail of an `Err`, or to the stack of a process that suspends.
#[inline]
fn pass_outward<O>(poll: &Poll<O>, callee: &Definition<O>, line: &'static Line, forwards: bool) {
    let Poll::Ready(output) = poll else {
        signals::pass_call((line, callee.site));
        // What a callee is about to return says nothing of how its process will end.
        return signals::lower(Signals::RETURNING);
    };
    if callee.note_output(output) {
        trail::return_to(line);
    }
    if forwards {
        // The callee may have returned before its last opening `defer!`. Its value may be an
        // error, so the caller takes it, and stops at its next suspension.
        signals::lower(Signals::UNSTARTED);
    }
}

/// Adds a `call!` to the trail of a panic that unwinds through it.
struct OnPanic(&'static Site, &'static Line);

impl Drop for OnPanic {
    fn drop(&mut self) {
        trail::unwind_to(self.0, self.1);
    }
}
