//! What the routine at the root of a tree may return.

use std::process::ExitCode;

use crate::error::BoxError;
use crate::kernel::{IntoRoutine, Job, Kind, Plain, Routine, Unnamed};
use crate::ops::Convertible;

pub(crate) type Value<R> = <<R as IntoRoutine>::Returns as RootOutput>::Value;

/// What the entry of a tree may return: `Result<T, E>`, `()` or `ExitCode`. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "the routine at the root of a tree cannot return `{Self}`",
    note = "return `()`, or a `Result<T, E>` whose error converts to `BoxError`",
    note = "`Box<dyn Error>` does not: write `shajara::Result<T>`, whose error is `Send` and `Sync`"
)]
pub trait RootOutput: Sized {
    /// The tree's value: the `T` of a `Result`.
    type Value;

    #[doc(hidden)]
    type Kind: Kind<Self, Value = Self::Value>;
}

impl RootOutput for () {
    type Value = ();
    type Kind = Plain;
}

impl RootOutput for ExitCode {
    type Value = Self;
    type Kind = Plain;
}

#[diagnostic::do_not_recommend]
impl<T, E: Into<BoxError>> RootOutput for Result<T, E> {
    type Value = T;
    type Kind = Convertible;
}

pub(crate) fn root_job<R: IntoRoutine<Returns: RootOutput>>(
    routine: R,
) -> Job<R::Routine, Value<R>> {
    let routine = routine.into_routine();
    let (site, kind) = (
        routine.__definition().site,
        <R::Returns as RootOutput>::Kind::default(),
    );
    Job::new(routine, Unnamed, site, kind)
}
