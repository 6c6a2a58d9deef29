//! How a recording shows the `Err` that an async routine returns, which stays a plain value.

use std::error::Error;
use std::fmt::Display;

use crate::error::messages_of;

/// A way to read the `Err` in an output of type `O`, for a recording.
pub trait Describe<O>: Copy + Default + Send + Sync + 'static {
    /// Returns the error's message, and those of its sources.
    fn messages(_: &O) -> Option<Vec<String>> {
        None
    }
}

/// Describes an `Error`, with its sources.
#[derive(Clone, Copy, Default)]
pub struct ByError;

impl<T, E: Error + 'static> Describe<Result<T, E>> for ByError {
    fn messages(output: &Result<T, E>) -> Option<Vec<String>> {
        let error = output.as_ref().err()?;
        Some(messages_of(error, error))
    }
}

/// Describes an error by its alternate form, in which anyhow's has its sources.
#[derive(Clone, Copy, Default)]
pub struct ByDisplay;

impl<T, E: Display> Describe<Result<T, E>> for ByDisplay {
    fn messages(output: &Result<T, E>) -> Option<Vec<String>> {
        Some(vec![format!("{:#}", output.as_ref().err()?)])
    }
}

/// Leaves the description to `Kind::messages`.
#[derive(Clone, Copy, Default)]
pub struct ByKind;

impl<O> Describe<O> for ByKind {}
