//! `retry!`: decides whether to try again (rule 35). The macro writes the loop, since the work must
//! be evaluated afresh in the caller's frame.

use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::error::ScopeError;
use crate::kernel::{Cx, Sleep, running};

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

/// The `when` of a `retry!` that has none. Work whose cleanup has failed may have taken effect.
pub fn unless_cleanup_failed(error: &ScopeError) -> bool {
    !error.has_failed_cleanup()
}

impl<I: Iterator<Item = Duration>, P: FnMut(&ScopeError) -> bool> Retry<I, P> {
    /// Takes the result of a try, and returns the wait before the next one, or the final result.
    pub fn after<T>(
        &mut self,
        result: Result<T, ScopeError>,
    ) -> ControlFlow<Result<T, ScopeError>, Backoff> {
        let Self(delays, when) = self;
        let error = match result {
            Err(error) if !error.is_panic() && !error.is_canceled() => error,
            result => return Break(result),
        };
        match when(&error).then(|| delays.next()).flatten() {
            Some(delay) => Continue(Backoff::new(delay, error)),
            // The caller has yet to see what `when` has read.
            None => Break(Err(error.unread())),
        }
    }
}

/// The wait between two tries. A process that is stopped here leaves the last error in the report.
pub struct Backoff {
    sleep: Sleep,
    /// It is text, since the error itself may hold what the next try needs.
    last_error: Option<String>,
}

impl Backoff {
    fn new(delay: Duration, error: ScopeError) -> Self {
        let last_error = Some(error.summary());
        error.dismiss();
        let sleep = Sleep::new(delay);
        Self { sleep, last_error }
    }
}

impl Future for Backoff {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        ready!(Pin::new(&mut self.sleep).poll(context));
        self.last_error = None;
        Poll::Ready(())
    }
}

impl Drop for Backoff {
    fn drop(&mut self) {
        if let Some(error) = self.last_error.take() {
            running::note(format!("`retry!` was waiting to try again, after {error}"));
        }
    }
}
