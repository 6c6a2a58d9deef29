//! How an output divides into a value and a failure.
//!
//! The macros pick a kind twice: where a routine is defined, and where work is started. Generic
//! code may hide the `Result` from either place, so a process asks both (rule 27).

use std::any::type_name;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::discriminant;

use crate::base::label::{Label, Line, Site};
use crate::error::{BoxError, RawFailure, ScopeError, messages_of};
use crate::kernel::trail;

/// A way to read an output of type `O`.
pub trait Kind<O>: Copy + Default + Send + Sync + 'static {
    /// What work of this kind gives.
    type Value;

    /// Whether it knows the output to be a `Result`, so that an `Err` fails the process.
    const IS_RESULT: bool;

    /// Whether the output is an `Err`.
    fn is_err(output: &O) -> bool;

    /// Turns an `Err` into a raw failure. A kind that would lose the error's type does so only as
    /// the last resort.
    fn check(output: O, last_resort: bool) -> Result<O, RawFailure>;

    /// Returns the message of an `Err`, and those of its sources, as far as the kind can read them.
    fn messages(_: &O) -> Vec<String> {
        Vec::new()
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
    is_result: bool,
}

impl<O> Definition<O> {
    #[inline]
    pub(super) fn new<K: Kind<O>>(site: &'static Site) -> Self {
        Self {
            site,
            is_err: K::is_err,
            check: K::check,
            is_result: K::IS_RESULT,
        }
    }

    /// The definition of a plain future, which has no lines to add to a trace.
    #[inline]
    pub(super) fn of_future() -> Self {
        Self {
            is_err: |_| false,
            ..Self::new::<Plain>(Label::OUTSIDE.site)
        }
    }

    /// Whether work of kind `K` would give this routine's `Err` as its value, since generic code
    /// hides the `Result` from both.
    #[inline]
    pub(in crate::kernel) fn gives_err_as_value<K: Kind<O>>(&self) -> bool {
        !K::IS_RESULT && !self.is_result && is_result::<O>()
    }

    /// Returns whether `output` is an `Err`, and if so adds the routine to its trace.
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

    const IS_RESULT: bool = false;

    #[inline]
    fn is_err(output: &O) -> bool {
        is_err(output)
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

/// Whether a value of any type is an `Err`, for generic code, which cannot tell by a bound.
///
/// std promises neither the text of `type_name` nor how a `Discriminant` hashes. So both are compared
/// with those of a known `Result`, and tests pin the answers.
#[inline]
pub fn is_err<O>(value: &O) -> bool {
    is_result::<O>() && variant(value) == variant(&Err::<(), ()>(()))
}

#[inline]
fn is_result<O>() -> bool {
    let known = type_name::<Result<(), ()>>().as_bytes();
    let path = &known[..known.len() - "(), ()>".len()];
    type_name::<O>().as_bytes().starts_with(path)
}

fn variant<O>(value: &O) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(discriminant(value))
}

macro_rules! result_kind {
    ($(#[$doc:meta])* $name:ident, E: [$($bounds:tt)*], keeps_type: $typed:literal, $failure:expr $(, $messages:expr)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub struct $name;

        impl<T, E: $($bounds)*> Kind<Result<T, E>> for $name {
            type Value = T;

            const IS_RESULT: bool = true;

            $(fn messages(output: &Result<T, E>) -> Vec<String> {
                output.as_ref().err().map($messages).unwrap_or_default()
            })?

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

/// How a `?` in a frame of this kind passes on a [`ScopeError`] (rule 18).
pub trait OwnError<E> {
    /// Takes out the scope's only failure, if it is an `E`, and continues its trace at `line`.
    #[inline]
    fn take_own(error: ScopeError, _: &'static Line) -> Result<E, ScopeError> {
        Err(error)
    }
}

impl<E: Error + Send + Sync + 'static> OwnError<E> for Concrete {
    #[cold]
    fn take_own(error: ScopeError, line: &'static Line) -> Result<E, ScopeError> {
        let (own, trace) = error.into_own()?;
        trace.push(line);
        trail::restore(Some(trace));
        Ok(own)
    }
}

impl<E> OwnError<E> for Fallible {}
impl<E> OwnError<E> for Convertible {}
impl<E> OwnError<E> for Chained {}
impl<E> OwnError<E> for Debugged {}
impl<E> OwnError<E> for Opaque {}
impl<E> OwnError<E> for Plain {}

fn debugged(error: impl Debug) -> RawFailure {
    RawFailure::error(format!("{error:?}"))
}

fn opaque<E>(_: E) -> RawFailure {
    RawFailure::error(format!("an error of type `{}`", type_name::<E>()))
}
