//! Makes the value of a `#[routine] async fn`.

use std::error::Error;
use std::fmt::Display;

use shajara_runtime::hidden::{
    AsyncCall, ByDisplay, ByError, ByKind, Describe, Kind, SendIfThreaded, async_routine,
};
use shajara_runtime::{Routine, ScopeError};

use super::Ret;
use super::kind::{AnyResult, Anything, Boxable, Boxed, Debuggable, WithChain};

type Conversion<O> = Option<fn(ScopeError) -> O>;

/// `probe` picks the kind of the output, says whether a [`ScopeError`] converts to it, and picks how
/// to describe its `Err`.
#[inline]
pub fn async_call<F, R, O, K, D>(
    body: F,
    probe: impl FnOnce(Ret<O, K>) -> (Conversion<O>, D),
) -> AsyncCall<F, O, K, D>
where
    F: FnOnce() -> R,
    R: Routine<Output = O> + SendIfThreaded + 'static,
    O: SendIfThreaded + 'static,
    K: Kind<O>,
    D: Describe<O>,
{
    async_routine(body, K::default(), probe(Ret::NEW))
}

/// Stands in for that value in a function that has a compile error.
pub fn output_of<R: Routine>(_: R) -> R::Output {
    unreachable!("the program does not compile")
}

/// Its deprecation is how a macro gives a warning.
#[deprecated = "this routine takes an extractor, and a handler must be async: write `#[routine] async fn`"]
#[inline]
pub fn handler_without_async() {}

/// Declares the method of one tier. The tiers serve only for their order here.
macro_rules! conversion {
    ($tier:ident, E: [$($bounds:tt)*], $convert:expr, $describe:ident) => {
        impl<T, E: $($bounds)*> $tier<Result<T, E>> {
            pub fn conversion(&self) -> (Conversion<Result<T, E>>, $describe) {
                ($convert, $describe)
            }
        }
    };
}

conversion!(Boxed, E: [From<ScopeError> + Error], Some(|error| Err(error.into())), ByError);
conversion!(WithChain, E: [From<ScopeError> + Display], Some(|error| Err(error.into())), ByDisplay);
conversion!(Boxable, E: [From<ScopeError>], Some(|error| Err(error.into())), ByKind);
conversion!(Debuggable, E: [Error], None, ByError);
conversion!(AnyResult, E: [Display], None, ByDisplay);

impl<O> Anything<O> {
    pub fn conversion(&self) -> (Conversion<O>, ByKind) {
        (None, ByKind)
    }
}
