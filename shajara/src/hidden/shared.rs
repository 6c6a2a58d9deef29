//! Checks on the closures that run many times: those of `each!` and its like, and handlers.

use std::marker::PhantomData;

use shajara_runtime::ScopeError;
use shajara_runtime::hidden::{Items, Job};

use super::probe::tiers;

/// Gives its arguments back. It refuses a `move` closure whose first run would use up a capture.
#[inline]
pub fn for_items<M, I, J, F>(items: I, closure: F) -> (I, F)
where
    I: Items<M>,
    F: FnMut(I::Item) -> J,
    F: CopiesItsCaptures,
{
    (items, closure)
}

/// The same for a handler.
#[inline]
pub fn for_errors<J, F: Fn(ScopeError) -> J + CopiesItsCaptures>(closure: F) -> F {
    closure
}

#[diagnostic::on_unimplemented(
    message = "this closure runs many times, so `move` can give it only `Copy` values",
    label = "leave out `move`, and the runs share what they borrow",
    note = "to pass results on as they come, write `map!(items, limit = n, |item| ..)` in place of a channel: a borrowed sender stays open",
    note = "to return a `map!` that owns a value, let a `#[routine(yields = ..)]` own the value and lend it"
)]
pub trait CopiesItsCaptures {}

#[diagnostic::do_not_recommend]
impl<F: Copy> CopiesItsCaptures for F {}

/// Gives a handler back, with its parameter's type known.
#[inline]
pub fn handler<J, F: Fn(ScopeError) -> J>(closure: F) -> F {
    closure
}

/// The first tier of the check on a handler whose substitute holds a number literal. Left alone, the
/// literal would be an `i32` or an `f64`, and the handler would never be asked (rule 22).
pub fn substitute<H, V, W, T>(
    _: &impl Fn(ScopeError) -> Job<H, Option<V>>,
    _: &Job<W, T>,
) -> Substitute<(V, T)> {
    Substitute(PhantomData)
}

tiers!(Substitute -> IsInteger -> IsFloat -> Anything);

// If the substitute can have the type of the guarded work's value, it takes that type.
impl<T> Substitute<(T, T)> {
    pub fn has_a_type(&self, _: &()) {}
}

impl<T> IsInteger<(i32, T)> {
    pub fn has_a_type(&self, _: &impl NamesItsType) {}
}

impl<T> IsFloat<(f64, T)> {
    pub fn has_a_type(&self, _: &impl NamesItsType) {}
}

impl<X> Anything<X> {
    pub fn has_a_type(&self, _: &()) {}
}

#[diagnostic::on_unimplemented(
    message = "a handler answers for one type, and this number does not say which",
    label = "write the type that the `resumable!` gives, as in `0_u32`"
)]
pub trait NamesItsType {}
