//! What the ways out of a frame pass through, so that a report can say which one an `Err` took.

use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::task::Poll;

use shajara_runtime::hidden::{Kind, Line, OwnError, note_exit};
use shajara_runtime::{ScopeError, SendError, TrySendError};

use super::Ret;
use super::probe::{Reveals, tiers};

/// Stands round the operand of `?`, and round a `Result` that is returned.
#[inline]
pub fn tried<T: Tried>(value: T, line: &'static Line) -> T {
    if value.is_err() {
        note_exit(line);
    }
    value
}

/// Does as [`tried`] for the value of a `call!`, and converts its error, with a message that says
/// what to write if it cannot.
#[inline]
#[track_caller]
pub fn passed<T, F: ErrorInto<E>, E, U, K>(
    _: Ret<Result<U, E>, K>,
    value: Result<T, F>,
    line: &'static Line,
) -> Result<T, E> {
    match value {
        Ok(value) => Ok(value),
        Err(error) => {
            note_exit(line);
            Err(error.convert())
        }
    }
}

/// Does as [`passed`] for the result of a child scope. A lone failure of the frame's own error type
/// goes on as itself (rule 18). The kind decides that, and so may be inferred later.
#[inline]
#[track_caller]
pub fn scoped<T, O: CanFail, K: OwnError<O::Error>>(
    _: Ret<O, K>,
    value: Result<T, ScopeError>,
    line: &'static Line,
) -> Result<T, O::Error>
where
    ScopeError: ErrorInto<O::Error>,
{
    match value {
        Ok(value) => Ok(value),
        Err(error) => match K::take_own(error, line) {
            Ok(own) => Err(own),
            Err(error) => {
                note_exit(line);
                Err(error.convert())
            }
        },
    }
}

/// The first tier for the operand of a `?` that may be the result of a child scope, such as a variable.
/// The macros write `of_variable(Inferred::witness(&error_of(&result))).pass(__ret, result, &LINE)?`.
#[inline]
pub fn of_variable<X>(_: impl Reveals<X>) -> variable::Variable<X> {
    variable::Variable::NEW
}

/// Names the error type of the operand of a `?`.
#[inline]
pub fn error_of<R: Tried>(_: &R) -> PhantomData<R::Error> {
    PhantomData
}

mod variable {
    use super::{CanFail, ErrorInto, Line, OwnError, Ret, ScopeError, Tried, scoped, tried};
    use crate::__private::probe::{Known, Unknown, tiers};

    tiers!(Variable -> IsScope -> Anything);

    impl<X> Variable<X> {
        pub(super) const NEW: Self = Self(std::marker::PhantomData);
    }

    impl Variable<Unknown> {
        #[inline]
        pub fn pass<R: Tried, O, K>(&self, _: Ret<O, K>, result: R, line: &'static Line) -> R {
            tried(result, line)
        }
    }

    impl IsScope<Known<ScopeError>> {
        #[inline]
        #[track_caller]
        pub fn pass<T, O: CanFail, K: OwnError<O::Error>>(
            &self,
            ret: Ret<O, K>,
            result: Result<T, ScopeError>,
            line: &'static Line,
        ) -> Result<T, O::Error>
        where
            ScopeError: ErrorInto<O::Error>,
        {
            scoped(ret, result, line)
        }
    }

    impl<X> Anything<X> {
        #[inline]
        pub fn pass<R: Tried, O, K>(&self, _: Ret<O, K>, result: R, line: &'static Line) -> R {
            tried(result, line)
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "this routine fails with `{E}`, which cannot hold a `{Self}`",
    label = "convert this error with `.map_err(..)`",
    note = "from a `BoxError` to an `anyhow::Error`, write `.map_err(anyhow::Error::from_boxed)`",
    note = "for an error type of your own, implement `From<{Self}>`, as thiserror's `#[from]` does"
)]
pub trait ErrorInto<E> {
    #[track_caller]
    fn convert(self) -> E;
}

#[diagnostic::do_not_recommend]
impl<F, E: From<F>> ErrorInto<E> for F {
    #[inline]
    fn convert(self) -> E {
        E::from(self)
    }
}

/// The first tier for the operand of `tx.send(value).await?`. The macros write
/// `sent(output, &result).pass(result)?`.
#[inline]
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
    #[inline]
    pub fn pass(&self, result: R) -> R {
        result
    }
}

/// Stands round an output that may be of any type.
#[inline]
pub fn given<O, K: Kind<O>>(_: Ret<O, K>, output: O, line: &'static Line) -> O {
    if K::is_err(&output) {
        note_exit(line);
    }
    output
}

/// Refuses a frame that has a `?`, and whose output could not hold the error.
pub fn can_fail<O: CanFail, K>(_: Ret<O, K>) {}

#[diagnostic::on_unimplemented(
    message = "this `?` needs a `Result` to return, and the code around it ends with `{Self}`",
    label = "end the closure work or routine with `Ok(value)`, or `Ok(())`",
    note = "a routine needs a `Result` as its return type too"
)]
pub trait CanFail {
    type Error;
}

#[diagnostic::do_not_recommend]
impl<O: Tried> CanFail for O {
    type Error = O::Error;
}

/// Stands round the condition of an `ensure!`.
#[inline]
pub fn ensured(condition: bool, line: &'static Line) -> bool {
    if !condition {
        note_exit(line);
    }
    condition
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `Result` nor an `Option`",
    note = "if it is a routine or a future, await it first, as in `load(id).await?`",
    note = "if this is the second `?` on a primitive or a handle, remove it: the first takes the work's own error too"
)]
pub trait Tried {
    /// The error that `?` converts, or `()` if there is none.
    type Error;

    fn is_err(&self) -> bool {
        false
    }
}

#[diagnostic::do_not_recommend]
impl<T, E> Tried for Result<T, E> {
    type Error = E;

    #[inline]
    fn is_err(&self) -> bool {
        Result::is_err(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T> Tried for Option<T> {
    type Error = ();
}

#[diagnostic::do_not_recommend]
impl<B, C> Tried for ControlFlow<B, C> {
    type Error = ();
}

#[diagnostic::do_not_recommend]
impl<T> Tried for Poll<T> {
    type Error = ();
}
