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
        if !K::is_err(&output) {
            return Ok(Output::Value(output));
        }
        let messages = || D::messages(&output).unwrap_or_else(|| K::messages(&output));
        let describe = |trace| FailureDescription::of_value(messages, Some(trace));
        let trace = running::fail_with_value(describe);
        Ok(Output::Err(Box::new(ReturnedErr {
            unclaimed: Some((output, trace)),
            site: routine.site,
            check: K::check,
        })))
    }
}

/// An output on its way to the caller.
pub(super) enum Output<O> {
    Value(O),
    Err(Box<ReturnedErr<O>>),
}

/// An `Err` with its trace. If it does not get to the caller, it fails the process that drops it.
pub(super) struct ReturnedErr<O> {
    unclaimed: Option<(O, PartialTrace)>,
    site: &'static Site,
    check: fn(O) -> Result<O, RawFailure>,
}

impl<O> Output<O> {
    pub(super) fn is_err(&self) -> bool {
        matches!(self, Self::Err(_))
    }

    /// Gives the value, and the trace of an `Err`, which now leaves the routine's scope.
    #[inline]
    pub(super) fn claim(self) -> (O, Option<PartialTrace>) {
        match self {
            Self::Value(value) => (value, None),
            Self::Err(mut returned) => {
                let (value, trace) = returned.claim();
                (value, Some(trace))
            }
        }
    }

    /// Drops the value, and returns the error in it, if any.
    pub(super) fn into_error(self) -> Option<ScopeError> {
        let Self::Err(mut returned) = self else {
            return None;
        };
        let (failure, trace) = returned.take_failure()?;
        let behind = trace.take_behind();
        let failures = [failure.on(Some(trace))].into_iter().chain(behind);
        Some(error_of(returned.label(), failures))
    }
}

impl<O> ReturnedErr<O> {
    pub(super) fn label(&self) -> Label {
        let (name, site) = (Some(Name::Static(self.site.what)), self.site);
        Label { name, site }
    }

    #[cold]
    pub(super) fn claim(&mut self) -> (O, PartialTrace) {
        let (value, trace) = self.unclaimed.take().expect("it is claimed once");
        trace.come_out_of(Place::Scope(self.label()));
        (value, trace)
    }

    fn take_failure(&mut self) -> Option<(RawFailure, PartialTrace)> {
        let (value, trace) = self.unclaimed.take()?;
        Some(((self.check)(value).err()?, trace))
    }
}

impl<O> Drop for ReturnedErr<O> {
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
