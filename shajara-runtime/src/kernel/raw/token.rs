//! The zero-size types that carry lifetimes and `Send` through a frame, and `call!`.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::Routine;
use crate::label::Site;
use crate::lower::Forward;
use crate::schedule::turn::{self, Signals};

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
    pub fn call<R: Routine>(self, routine: &mut R) -> Call<'_, R> {
        Call(routine)
    }
}

/// Stands, in a frame, for a `W` that lives in the tree.
///
/// Until it is dropped, it keeps borrowed all that a `W` borrows. It is `Send` if `W` is.
pub(crate) struct Witness<W>(PhantomData<Box<W>>);

impl<W> Witness<W> {
    pub(crate) const fn new() -> Self {
        Self(PhantomData)
    }
}

/// Having a destructor is what makes the borrow checker count the drop as a use of `W`.
impl<W> Drop for Witness<W> {
    #[inline(always)]
    fn drop(&mut self) {}
}

// SAFETY: this is what would be inferred. Stating it spares the compiler the levels of recursion
// that `Box` takes.
unsafe impl<W: Send> Send for Witness<W> {}

// SAFETY: a shared witness gives access to nothing.
unsafe impl<W> Sync for Witness<W> {}

/// The future of [`Cx::call`].
pub struct Call<'a, R>(&'a mut R);

impl<R: Routine> Call<'_, R> {
    /// Where the callee is defined.
    #[inline]
    pub(crate) fn site(&self) -> &'static Site {
        self.0.__site()
    }
}

// SAFETY: this is what would be inferred, in fewer levels of recursion.
unsafe impl<R: Send> Send for Call<'_, R> {}

// SAFETY: the same, for the future that holds nothing but a `Call`.
unsafe impl<R: Send> Send for Forward<'_, R> {}

impl<R: Routine> Future for Call<'_, R> {
    type Output = R::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<R::Output> {
        // SAFETY: the routine is a local of the expansion, which awaits this future directly in a
        // frame and then drops the routine without moving it.
        let (routine, cx) = unsafe { (Pin::new_unchecked(&mut *self.0), Cx::new()) };
        let poll = routine.__resume(cx, context);
        if poll.is_pending() {
            // What a callee is about to return says nothing of how its process will end.
            turn::lower(Signals::RETURNING);
        }
        poll
    }
}
