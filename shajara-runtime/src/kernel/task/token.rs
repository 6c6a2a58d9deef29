//! The zero-size types that carry lifetimes and `Send` through a frame, and the future of a call.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::base::label::Line;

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

    /// `.await` and `call!`: polls `callee` where it lies.
    #[inline]
    pub fn call<'a, C: Callee>(self, callee: &'a mut C, line: &'static Line) -> Call<'a, C> {
        Call(callee, line)
    }

    /// The same, for a call whose value is that of closure work.
    #[inline]
    pub fn tail_call<'a, C: Callee>(
        self,
        callee: &'a mut C,
        line: &'static Line,
    ) -> Call<'a, C, true> {
        Call(callee, line)
    }
}

/// The token of a frame that may run in any scope. rustc checks this faster than `Cx::<'static>::new()`.
///
/// # Safety
///
/// As for [`Cx::new`].
#[inline]
#[must_use]
pub const unsafe fn any_scope() -> Cx<'static> {
    Cx(PhantomData)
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

/// What only a frame may poll.
pub trait Callee {
    /// What the `.await` gives.
    type Gives;

    /// Polls it for the call at `site`.
    fn resume(
        self: Pin<&mut Self>,
        cx: Cx<'_>,
        site: CallSite,
        context: &mut Context<'_>,
    ) -> Poll<Self::Gives>;
}

/// Where a call stands in its caller.
#[derive(Clone, Copy)]
pub struct CallSite {
    pub(crate) line: &'static Line,
    /// Whether its value is that of closure work. The callee then counts as that work (rule 15).
    pub(crate) is_tail: bool,
}

/// The future of [`Cx::call`]. The frame holds the callee itself: inside this, it would add a level
/// to rustc's recursion for each routine in a chain of calls.
pub struct Call<'a, C, const IS_TAIL: bool = false>(&'a mut C, &'static Line);

// SAFETY: this is what would be inferred, in fewer levels of recursion.
unsafe impl<C: Send, const IS_TAIL: bool> Send for Call<'_, C, IS_TAIL> {}

impl<C: Callee, const IS_TAIL: bool> Future for Call<'_, C, IS_TAIL> {
    type Output = C::Gives;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<C::Gives> {
        let Self(callee, line) = self.get_mut();
        // SAFETY: the callee is a local of the expansion, which awaits this future directly in a
        // frame and then drops the callee without moving it.
        let (callee, cx) = unsafe { (Pin::new_unchecked(&mut **callee), Cx::new()) };
        callee.resume(
            cx,
            CallSite {
                line,
                is_tail: IS_TAIL,
            },
            context,
        )
    }
}
