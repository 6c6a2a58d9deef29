//! What the operand of each `.await` and `call!` passes through.

use std::future::{Pending, pending};

use shajara_runtime::hidden::{Callee, IsFuture, IsRoutine, Operand, Site, mark};

/// Converts the operand of an `.await` in a frame, which may be a future or a routine.
#[inline]
pub fn operand<M, X: Operand<M>>(site: &'static Site, operand: X) -> X::Callee {
    operand.into_callee(site)
}

/// Gives an editor the type of an `.await`. It is a method because completion fails if anything is
/// put in front of the operand.
pub trait AwaitedInEditor<M>: Operand<M> + Sized {
    #[doc(hidden)]
    fn __awaited(self) -> Pending<<Self::Callee as Callee>::Gives> {
        pending()
    }
}

impl<M, X: Operand<M>> AwaitedInEditor<M> for X {}

/// Converts the operand of a `call!`, which is a routine.
#[inline]
pub fn called<M, X: Called<M>>(routine: X) -> X::Callee {
    routine.into_called()
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a routine",
    label = "expected the result of calling a `#[routine]` function, or of `work!`",
    note = "a future is awaited with `.await`",
    note = "a flow is read with `consume!(flow, |items| ..)`"
)]
pub trait Called<M> {
    type Callee;

    fn into_called(self) -> Self::Callee;
}

impl<X: Operand<IsRoutine>> Called<IsRoutine> for X {
    type Callee = X::Callee;

    #[inline]
    fn into_called(self) -> X::Callee {
        self.into_callee(Site::NOWHERE)
    }
}

// As for `Awaitable` below.
impl<X: Unimplemented> Called<()> for X {
    type Callee = X;

    fn into_called(self) -> X {
        self
    }
}

/// Records where the process is about to wait, for snapshots.
///
/// It stands where another macro or a plain `async` block holds the `.await`. So it takes only a
/// future: that code could keep what it is given, and must never get a routine as a future.
#[inline]
pub fn wait<M, F: Awaitable<M>>(site: &'static Site, future: F) -> F::Future {
    mark(site);
    future.into_awaited()
}

/// `IntoFuture`, with a message that knows of routines.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be awaited here",
    label = "this is not a future",
    note = "a routine is awaited only directly in a routine or in closure work: an `async {{ .. }}` block must become `|| {{ .. }}`, and a `join!` must become `all!`",
    note = "if it is a flow, read it with `consume!(flow, |items| ..)` or `each!(flow, |item| ..)`",
    note = "if it is a plain value, such as what a primitive gives, remove the `.await`"
)]
pub trait Awaitable<M> {
    type Future: Future;

    fn into_awaited(self) -> Self::Future;
}

impl<F: IntoFuture> Awaitable<IsFuture> for F {
    type Future = F::IntoFuture;

    #[inline]
    fn into_awaited(self) -> Self::Future {
        self.into_future()
    }
}

// No type has this impl. Were the one above the only candidate, rustc would report its bound in
// place of the message.
impl<F: Unimplemented> Awaitable<()> for F {
    type Future = F;

    fn into_awaited(self) -> F {
        self
    }
}

pub trait Unimplemented: Future {}
