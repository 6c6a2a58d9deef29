//! `retry!`: decides whether to try again (rule 35). The macro writes the loop, since the work must
//! be evaluated afresh in the caller's frame.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use crate::error::ScopeError;
use crate::kernel::Cx;

/// The delays that are left, and the user's test of an error.
pub struct Retry<I, P>(I, P);

/// Implements `retry!`.
pub fn retry<D, P>(_: Cx<'_>, delays: D, when: P) -> Retry<D::IntoIter, P>
where
    D: IntoIterator<Item = Duration>,
    P: FnMut(&ScopeError) -> bool,
{
    Retry(delays.into_iter(), when)
}

impl<I: Iterator<Item = Duration>, P: FnMut(&ScopeError) -> bool> Retry<I, P> {
    /// Takes the result of a try, and returns the delay before the next one, or the final result.
    pub fn after<T>(
        &mut self,
        result: Result<T, ScopeError>,
    ) -> ControlFlow<Result<T, ScopeError>, Duration> {
        let Self(delays, when) = self;
        let is_final =
            |it: &ScopeError| it.is_panic() || it.has_failed_cleanup() || it.is_canceled();
        match &result {
            Err(error) if !is_final(error) && when(error) => delays.next(),
            _ => None,
        }
        .map_or(Break(result), Continue)
    }
}
