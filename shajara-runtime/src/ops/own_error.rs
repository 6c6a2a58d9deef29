//! Passes a scope's only failure on as itself, if it has the routine's own error type.

use std::error::Error;

use super::result_kinds::{Chained, Concrete, Convertible, Debugged, Fallible, Opaque};
use crate::base::label::Line;
use crate::error::ScopeError;
use crate::kernel::{Plain, trace};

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
        trace::restore(Some(trace));
        Ok(own)
    }
}

impl<E> OwnError<E> for Fallible {}
impl<E> OwnError<E> for Convertible {}
impl<E> OwnError<E> for Chained {}
impl<E> OwnError<E> for Debugged {}
impl<E> OwnError<E> for Opaque {}
impl<E> OwnError<E> for Plain {}
