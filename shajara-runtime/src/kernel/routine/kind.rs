//! How an output divides into a value and a failure.
//!
//! The macros pick a kind twice: where a routine is defined, and where work is started. Generic
//! code may hide the `Result` from either place, so a process asks both (rule 27).

use std::any::type_name;
use std::error::Error;
use std::fmt::Debug;

use crate::base::label::Site;
use crate::error::{BoxError, RawFailure};
use crate::kernel::trail;

/// A way to read an output of type `O`.
pub trait Kind<O>: Copy + Default + Send + Sync + 'static {
    /// What work of this kind gives.
    type Value;

    /// Whether the output is an `Err`.
    fn is_err(output: &O) -> bool;

    /// Turns an `Err` into a raw failure. A kind that would lose the error's type does so only as
    /// the last resort.
    fn check(output: O, last_resort: bool) -> Result<O, RawFailure>;

    /// Returns the text of an `Err` whose type can only be printed with `Debug`.
    fn debug(_: &O) -> Option<String> {
        None
    }

    /// Divides the output of a routine.
    fn split(output: O, routine: &Definition<O>) -> Result<Self::Value, RawFailure>;
}

/// What is known of a routine where it is defined: its site, and the kind of its output.
///
/// It does not name the routine's type, so code that takes one is shared by all routines that give an `O`.
pub struct Definition<O> {
    pub(crate) site: &'static Site,
    is_err: fn(&O) -> bool,
    check: fn(O, bool) -> Result<O, RawFailure>,
}

impl<O> Definition<O> {
    #[inline]
    pub(super) fn new<K: Kind<O>>(site: &'static Site) -> Self {
        Self {
            site,
            is_err: K::is_err,
            check: K::check,
        }
    }

    /// Returns whether `output` is an `Err`, and if so adds the routine to its trail.
    #[inline]
    pub(in crate::kernel) fn note_output(&self, output: &O) -> bool {
        let is_err = (self.is_err)(output);
        if is_err {
            trail::leave_frame(self.site);
        }
        is_err
    }
}

/// Any output that is not known to be a `Result`.
#[derive(Clone, Copy, Default)]
pub struct Plain;

impl<O> Kind<O> for Plain {
    type Value = O;

    #[inline]
    fn is_err(_: &O) -> bool {
        false
    }

    #[inline]
    fn check(output: O, _: bool) -> Result<O, RawFailure> {
        Ok(output)
    }

    #[inline]
    fn split(output: O, routine: &Definition<O>) -> Result<O, RawFailure> {
        (routine.check)(output, true)
    }
}

macro_rules! result_kind {
    ($(#[$doc:meta])* $name:ident, E: [$($bounds:tt)*], keeps_type: $typed:literal, $failure:expr $(, $method:item)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub struct $name;

        impl<T, E: $($bounds)*> Kind<Result<T, E>> for $name {
            type Value = T;

            $($method)?

            #[inline]
            fn is_err(output: &Result<T, E>) -> bool {
                output.is_err()
            }

            #[inline]
            fn check(output: Result<T, E>, last_resort: bool) -> Result<Result<T, E>, RawFailure> {
                match output {
                    Err(error) if $typed || last_resort => Err($failure(error)),
                    output => Ok(output),
                }
            }

            #[inline]
            fn split(
                output: Result<T, E>,
                routine: &Definition<Result<T, E>>,
            ) -> Result<T, RawFailure> {
                match (routine.check)(output, false) {
                    Ok(Ok(value)) => Ok(value),
                    Ok(Err(error)) => Err($failure(error)),
                    Err(failure) => Err(failure),
                }
            }
        }
    };
}

result_kind! {
    /// A `Result` whose error converts to a box.
    Fallible, E: [Into<BoxError>], keeps_type: true, RawFailure::error
}

result_kind! {
    /// A `Result` whose error holds a chain, as `anyhow::Error` does. Boxing would hide its root.
    Chained, E: [AsRef<dyn Error + Send + Sync> + Send + Sync + 'static], keeps_type: true,
    RawFailure::chain
}

result_kind! {
    /// A `Result` whose error can only be printed.
    Debugged, E: [Debug], keeps_type: false, debugged,
    fn debug(output: &Result<T, E>) -> Option<String> {
        output.as_ref().err().map(|error| format!("{error:?}"))
    }
}

result_kind! {
    /// A `Result` of whose error nothing is known.
    Opaque, E: [Sized], keeps_type: false, opaque
}

fn debugged(error: impl Debug) -> RawFailure {
    RawFailure::error(format!("{error:?}"))
}

fn opaque<E>(_: E) -> RawFailure {
    RawFailure::error(format!("an error of type `{}`", type_name::<E>()))
}
