//! An async routine that a frame awaits: a `branch!` whose own `Err` comes back as it is.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::Conversion;
use super::output::Output;
use crate::error::{PartialTrace, ScopeError};
use crate::kernel::{AwaitedCall, CallSite, Callee, ChildScope, Cx, Job, running, trace};

/// What the frame polls.
pub struct AwaitedRoutine<O> {
    /// `None` once the scope has converged.
    scope: Option<ChildScope<(), Output<O>, AwaitedCall>>,
    convert: Conversion<O>,
}

impl<O> AwaitedRoutine<O> {
    #[inline]
    pub(super) fn new(job: Job<(), Output<O>>, convert: Conversion<O>) -> Self {
        let scope = Some(ChildScope::open(job, AwaitedCall { is_tail: false }));
        Self { scope, convert }
    }
}

impl<O> Callee for AwaitedRoutine<O> {
    type Gives = O;

    fn resume(
        mut self: Pin<&mut Self>,
        _: Cx<'_>,
        site: CallSite,
        context: &mut Context<'_>,
    ) -> Poll<O> {
        let Some(scope) = &mut self.scope else {
            return Poll::Pending;
        };
        let (outcome, output) = ready!(scope.poll_outcome(site.is_tail, context));
        self.scope = None;
        let (value, trace) = match (outcome, output) {
            (Ok(()), output) => output.expect("a scope with no error has a value").claim(),
            (Err(error), Some(output)) if output.is_err() => {
                let (value, trace) = output.claim();
                if let Some(trace) = trace.as_ref().filter(|_| error.has_failures()) {
                    trace.put_behind(error.into_raw());
                }
                (value, trace)
            }
            (Err(error), unused) => {
                let error = error.after_dropping(unused);
                let Some(convert) = self.convert else {
                    return stop_caller(error);
                };
                let trace = PartialTrace::default();
                if error.has_failed_cleanup() {
                    trace.mark_as_cleanup();
                }
                (convert(error), Some(trace))
            }
        };
        if trace.is_some() {
            trace::restore(trace);
            trace::return_to(site.line);
        }
        Poll::Ready(value)
    }
}

/// Passes on an error that the output cannot hold, as if the caller had met it itself.
fn stop_caller<O>(error: ScopeError) -> Poll<O> {
    if !error.has_failures() {
        return running::cancel_scope();
    }
    running::fail_and_stop(error.into_raw())
}
