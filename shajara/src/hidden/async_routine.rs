//! Launches the body of a `#[routine] async fn`.

use shajara_runtime::hidden::{AsyncRoutine, Kind, SendIfThreaded, async_routine};
use shajara_runtime::{Routine, ScopeError};

use super::Ret;
use super::kind::{AnyResult, Anything};

type Conversion<O> = Option<fn(ScopeError) -> O>;

/// `probe` picks the kind of the output, and says whether a [`ScopeError`] converts to it.
#[inline]
pub fn launch_body<R, O, K>(
    body: R,
    probe: impl FnOnce(Ret<O, K>) -> Conversion<O>,
) -> AsyncRoutine<O, K>
where
    R: Routine<Output = O> + SendIfThreaded + 'static,
    O: SendIfThreaded + 'static,
    K: Kind<O>,
{
    async_routine(body, K::default(), probe(Ret::NEW))
}

/// Stands in for the launch in a function that has a compile error.
pub fn output_of<R: Routine>(_: R) -> R::Output {
    unreachable!("the program does not compile")
}

impl<T, E: From<ScopeError>> AnyResult<Result<T, E>> {
    pub fn conversion(&self) -> Conversion<Result<T, E>> {
        Some(|error| Err(error.into()))
    }
}

impl<O> Anything<O> {
    pub fn conversion(&self) -> Conversion<O> {
        None
    }
}
