//! The kinds of an output that is a `Result`, one for each thing that may be known of its error (rule 27).

use std::any::type_name;
use std::error::Error;
use std::fmt::{Debug, Display};

use crate::error::{BoxError, RawFailure, messages_of};
use crate::kernel::{Definition, Kind, Plain};

macro_rules! result_kind {
    ($(#[$doc:meta])* $name:ident, E: [$($bounds:tt)*], keeps_type: $typed:literal, $failure:expr $(, $messages:expr)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub struct $name;

        impl<T, E: $($bounds)*> Kind<Result<T, E>> for $name {
            type Value = T;

            const IS_RESULT: bool = true;
            const KEEPS_TYPE: bool = $typed;

            $(fn messages(output: &Result<T, E>) -> Vec<String> {
                output.as_ref().err().map($messages).unwrap_or_default()
            })?

            #[inline]
            fn is_err(output: &Result<T, E>) -> bool {
                output.is_err()
            }

            #[inline]
            fn check(output: Result<T, E>) -> Result<Result<T, E>, RawFailure> {
                match output {
                    Err(error) => Err($failure(error)),
                    output => Ok(output),
                }
            }

            #[inline]
            fn split(
                output: Result<T, E>,
                routine: &Definition<Result<T, E>>,
            ) -> Result<T, RawFailure> {
                match routine.check_keeping_type(output) {
                    Ok(Ok(value)) => Ok(value),
                    Ok(Err(error)) => Err($failure(error)),
                    Err(failure) => Err(failure),
                }
            }
        }
    };
}

result_kind! {
    /// A `Result` with an error type of its own, which can be taken back out of a box.
    Concrete, E: [Error + Send + Sync + 'static], keeps_type: true, RawFailure::error,
    |error| messages_of(error, error)
}

result_kind! {
    /// A `Result` whose error converts to a box, and can be displayed.
    Fallible, E: [Into<BoxError> + Display], keeps_type: true, RawFailure::error,
    |error| vec![error.to_string()]
}

result_kind! {
    /// A `Result` whose error converts to a box, and has no text until then.
    Convertible, E: [Into<BoxError>], keeps_type: true, RawFailure::error
}

result_kind! {
    /// A `Result` whose error holds a chain, as `anyhow::Error` does. Boxing would hide its root.
    Chained, E: [AsRef<dyn Error + Send + Sync> + Send + Sync + 'static], keeps_type: true,
    RawFailure::chain, |error| messages_of(&error.as_ref(), error.as_ref())
}

result_kind! {
    /// A `Result` whose error can only be printed.
    Debugged, E: [Debug], keeps_type: false, debugged, |error| vec![format!("{error:?}")]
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

/// Whether the slot for a block's value holds an `Err`.
#[inline]
pub fn holds_err<V>(slot: &Option<V>) -> bool {
    slot.as_ref().is_some_and(Plain::is_err)
}
