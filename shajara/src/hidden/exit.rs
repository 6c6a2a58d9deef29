//! What the ways out of a frame pass through, so that a report can say which one an `Err` took.

use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::task::Poll;

use shajara_runtime::hidden::{Kind, Line, note_exit};
use shajara_runtime::{SendError, TrySendError};

use super::Ret;
use super::probe::tiers;

/// Stands round the operand of `?`, and round a `Result` that is returned.
#[inline(always)]
pub fn tried<T: Tried>(value: T, line: &'static Line) -> T {
    if value.is_err() {
        note_exit(line);
    }
    value
}

/// Does as [`tried`] for the value of a primitive, and converts its error, with a message that says
/// what to write if it cannot.
#[inline(always)]
#[track_caller]
pub fn passed<T, E: ErrorFrom<F>, F, U, K>(
    _: Ret<Result<U, E>, K>,
    value: Result<T, F>,
    line: &'static Line,
) -> Result<T, E> {
    match value {
        Ok(value) => Ok(value),
        Err(error) => {
            note_exit(line);
            Err(E::convert(error))
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "this routine fails with `{Self}`, which cannot hold a `{F}`",
    label = "convert this error with `.map_err(..)`",
    note = "for an `anyhow::Error`, write `.map_err(anyhow::Error::from_boxed)`",
    note = "for an error type of your own, implement `From<{F}>`, as thiserror's `#[from]` does"
)]
pub trait ErrorFrom<F> {
    #[track_caller]
    fn convert(error: F) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<F>, F> ErrorFrom<F> for E {
    #[inline(always)]
    fn convert(error: F) -> E {
        E::from(error)
    }
}

/// The first tier for the operand of `tx.send(value).await?`. The macros write
/// `sent(__ret, &result).pass(result)?`.
#[inline(always)]
pub fn sent<O, K, R>(_: Ret<O, K>, _: &R) -> Sent<(O, R)> {
    Sent(PhantomData)
}

tiers!(Sent -> Anything);

// An error that takes a `SendError<()>` is a box or the like, which could not hold a borrowed value.
impl<T, E: From<SendError<()>>, V> Sent<(Result<T, E>, Result<(), SendError<V>>)> {
    #[inline]
    pub fn pass(&self, result: Result<(), SendError<V>>) -> Result<(), SendError<()>> {
        result.map_err(SendError::without_value)
    }
}

impl<T, E: From<TrySendError<()>>, V> Sent<(Result<T, E>, Result<(), TrySendError<V>>)> {
    #[inline]
    pub fn pass(&self, result: Result<(), TrySendError<V>>) -> Result<(), TrySendError<()>> {
        result.map_err(|error| match error {
            TrySendError::Full(_) => TrySendError::Full(()),
            TrySendError::Closed(error) => TrySendError::Closed(error.without_value()),
        })
    }
}

impl<O, R> Anything<(O, R)> {
    #[inline(always)]
    pub fn pass(&self, result: R) -> R {
        result
    }
}

/// Stands round an output that may be of any type.
#[inline(always)]
pub fn given<O, K: Kind<O>>(_: Ret<O, K>, output: O, line: &'static Line) -> O {
    if K::is_err(&output) {
        note_exit(line);
    }
    output
}

/// Stands round the condition of an `ensure!`.
#[inline(always)]
pub fn ensured(condition: bool, line: &'static Line) -> bool {
    if !condition {
        note_exit(line);
    }
    condition
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `Result` nor an `Option`",
    note = "if it is a routine, run it first, as in `call!(load(id))?`",
    note = "if it is a future, await it first"
)]
pub trait Tried {
    fn is_err(&self) -> bool {
        false
    }
}

#[diagnostic::do_not_recommend]
impl<T, E> Tried for Result<T, E> {
    #[inline(always)]
    fn is_err(&self) -> bool {
        Result::is_err(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T> Tried for Option<T> {}

#[diagnostic::do_not_recommend]
impl<B, C> Tried for ControlFlow<B, C> {}

#[diagnostic::do_not_recommend]
impl<T> Tried for Poll<T> {}
