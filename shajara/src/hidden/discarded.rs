//! Refuses a process whose handle is discarded, if its value may hold an error (rule 27).
//!
//! Only the outermost `Result` of an output fails a process. One inside it is part of the value, as
//! is one that generic code cannot see, and only the handle gives the value. The macros write
//! `discarded(&job, Inferred::witness(&job)).loses_nothing(&())`, which is never run. `probe`
//! explains how a tier is chosen.
//!
//! No bound says "is a type parameter". But a parameter has an auto trait only if it is bounded by
//! it, and nearly every other type is `Unpin` or `UnwindSafe`.

use std::marker::PhantomData;
use std::panic::UnwindSafe;

use shajara_runtime::Routine;
use shajara_runtime::hidden::{Awaited, Frame, Job};

use super::probe::{Known, Pointer, Reveals, Unknown, tiers};

/// The first tier, for the work `W` and its value `V`.
pub fn discarded<W, V, X>(_: &Job<W, V>, _: impl Reveals<X>) -> Discarded<(W, X)> {
    Discarded(PhantomData)
}

tiers! {
    Discarded -> IsResult -> IsPointer -> IsTuple -> IsCollection -> IsUnpin -> IsUnwindSafe
        -> IsGeneric -> Anything
}

impl<W> Discarded<(W, Unknown)> {
    pub fn loses_nothing(&self, _: &()) {}
}

impl<W, T, E> IsResult<(W, Known<Result<T, E>>)> {
    pub fn loses_nothing(&self, _: &impl ReadsItsResult) {}
}

/// Lets each value with the bound pass, at the tier before it.
macro_rules! passes {
    ($($tier:ident: $bound:ident),*) => {$(
        impl<W, V: $bound> $tier<(W, Known<V>)> {
            pub fn loses_nothing(&self, _: &()) {}
        }
    )*};
}

// The first three are no `Result` even if what they hold is generic.
passes! {
    IsPointer: Pointer, IsTuple: Tuple, IsCollection: IntoIterator,
    IsUnpin: Unpin, IsUnwindSafe: UnwindSafe
}

impl<W: Unchecked<Output = V>, V> IsGeneric<(W, Known<V>)> {
    pub fn loses_nothing(&self, _: &impl KnowsItsOutput) {}
}

impl<X> Anything<X> {
    pub fn loses_nothing(&self, _: &()) {}
}

pub trait Tuple {}

impl<A> Tuple for (A,) {}
impl<A, B> Tuple for (A, B) {}
impl<A, B, C> Tuple for (A, B, C) {}
impl<A, B, C, D> Tuple for (A, B, C, D) {}

/// A future or closure work. A routine, by contrast, knows from its definition whether its output
/// is an `Err`.
pub trait Unchecked: Routine {}

impl<F> Unchecked for Awaited<F> where Self: Routine {}
impl<F, K> Unchecked for Frame<F, K> where Self: Routine {}

#[diagnostic::on_unimplemented(
    message = "this work gives a `Result` inside its `Ok`, and the handle is discarded, so an error would be lost",
    label = "only the outer `Result` fails the process",
    note = "take one `Result` off, as in `|| future.await?` or `|| branch!(..)` with no `Ok`, or keep the handle and await it",
    note = "to ignore the inner error, say so in the work: `|| {{ _ = ..; }}`"
)]
pub trait ReadsItsResult {}

#[diagnostic::on_unimplemented(
    message = "this work's output is generic, and the handle is discarded, so an error would be lost",
    label = "if this gives an `Err`, the process does not fail",
    note = "bound the output, as in `F: Future<Output = ()>` or `F: Future<Output = Result<T>>`, or keep the handle and await it",
    note = "to ignore the output, say so in the work: `move || {{ _ = future.await; }}`"
)]
pub trait KnowsItsOutput {}
