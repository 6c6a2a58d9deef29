//! The output of an async routine that has a scope of its own. Its `Err` stops that scope, and yet is
//! its value, so that the caller gets it as it is.

use super::Describe;
use crate::base::label::{Label, Name, Site};
use crate::error::{
    FailureDescription, NodeItem, PartialTrace, Place, RawFailure, ScopeError, StopReason,
};
use crate::kernel::{Definition, Kind, running, trace};

/// The kind of the scope's entry.
#[derive(Clone, Copy, Default)]
pub(super) struct KeepsErr<K, D>(K, D);

impl<O, K: Kind<O>, D: Describe<O>> Kind<O> for KeepsErr<K, D> {
    type Value = Output<O>;

    const IS_RESULT: bool = true;
    const KEEPS_TYPE: bool = K::KEEPS_TYPE;

    fn is_err(output: &O) -> bool {
        K::is_err(output)
    }

    fn check(output: O) -> Result<O, RawFailure> {
        K::check(output)
    }

    fn split(mut output: O, routine: &Definition<O>) -> Result<Output<O>, RawFailure> {
        if running::is_unstarted() {
            // Its caller is stopping, and will take no value.
            output = K::check(output)?;
        }
        let messages = || D::messages(&output).unwrap_or_else(|| K::messages(&output));
        let describe = |trace| FailureDescription::of_value(messages, Some(trace));
        let trace = K::is_err(&output).then(|| running::fail_with_value(describe));
        Ok(Output {
            value: Some(output),
            site: routine.site,
            trace,
            check: K::check,
        })
    }
}

/// An output on its way to the caller. If an `Err` does not get there, it fails the process that drops it.
pub(super) struct Output<O> {
    value: Option<O>,
    site: &'static Site,
    /// `Some` if the value is an `Err`.
    trace: Option<PartialTrace>,
    check: fn(O) -> Result<O, RawFailure>,
}

impl<O> Output<O> {
    pub(super) fn is_err(&self) -> bool {
        self.trace.is_some()
    }

    pub(super) fn label(&self) -> Label {
        let (name, site) = (Some(Name::Static(self.site.what)), self.site);
        Label { name, site }
    }

    /// Gives the value, and the trace of an `Err`, which now leaves the routine's scope.
    #[inline]
    pub(super) fn claim(mut self) -> (O, Option<PartialTrace>) {
        if let Some(trace) = &self.trace {
            trace.come_out_of(Place::Scope(self.label()));
        }
        (
            self.value
                .take()
                .expect("it is taken only here and at the end"),
            self.trace.take(),
        )
    }

    /// Drops the value, and returns the error in it, if any.
    pub(super) fn into_error(mut self) -> Option<ScopeError> {
        let (failure, trace) = self.take_failure()?;
        let behind = trace.take_behind();
        let failures = [failure.on(Some(trace))].into_iter().chain(behind);
        Some(error_of(self.label(), failures))
    }

    fn take_failure(&mut self) -> Option<(RawFailure, PartialTrace)> {
        let failure = (self.check)(self.value.take()?).err()?;
        Some((failure, self.trace.take()?))
    }
}

impl<O> Drop for Output<O> {
    fn drop(&mut self) {
        if let Some((failure, trace)) = self.take_failure() {
            trace::restore(Some(trace));
            running::fail(failure);
        }
    }
}

pub(super) fn error_of(scope: Label, failures: impl IntoIterator<Item = RawFailure>) -> ScopeError {
    let items = failures.into_iter().map(NodeItem::unattributed);
    ScopeError::new(scope, StopReason::Failed, items.collect())
}
