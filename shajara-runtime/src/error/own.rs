//! Takes a routine's own error back out of a `ScopeError`, for `?` to pass on as itself (rule 18).

use std::error::Error;
use std::sync::Arc;

use super::node::{ErrorNode, StopReason};
use super::partial_trace::{PartialTrace, Place};
use super::raw_failure::{FailureKind, Original};
use super::scope_error::ScopeError;
use super::trace::is_entry;

impl ScopeError {
    /// Gives the only failure, as its process returned it, and its trace so far.
    ///
    /// Gives the error back if that is not an `E`, or if the `E` alone would say too little: there
    /// are other failures, a cleanup failed, or a scope was timed out or cancelled.
    pub(crate) fn into_own<E: Error + Send + Sync + 'static>(
        self,
    ) -> Result<(E, PartialTrace), Self> {
        let error = self.without_cache();
        let Some((original, trace)) = find_own::<E>(error.node()) else {
            return Err(error);
        };
        drop(error);
        match Arc::into_inner(original) {
            Some(Original::Boxed(own) | Original::Advised(own, _)) => {
                Ok((*own.downcast().expect("its type was checked"), trace))
            }
            _ => unreachable!("it is a boxed error with no other owner"),
        }
    }
}

fn find_own<E: Error + 'static>(
    mut node: &Arc<ErrorNode>,
) -> Option<(Arc<Original>, PartialTrace)> {
    if node.count != 1 || node.has_failed_cleanup {
        return None;
    }
    let mut path = Vec::new();
    let original = loop {
        if node.reason != StopReason::Failed || Arc::strong_count(node) > 1 {
            return None;
        }
        path.push(node);
        match &node.items[0].failure.0.kind {
            FailureKind::Own(error) => break error,
            // A wrapper that adds a message is the error that its process chose to give.
            FailureKind::Merged {
                wrapper: Some(error),
                ..
            } if !error.is_transparent() => break error,
            FailureKind::Merged {
                wrapper: Some(_), ..
            } => return None,
            FailureKind::Merged { node: inner, .. } => node = inner,
        }
    };
    // Its item holds it, and so does each node whose cause it is.
    let causes = path.iter().filter_map(|node| node.cause.as_ref());
    let owners = 1 + causes.filter(|cause| Arc::ptr_eq(cause, original)).count();
    if !original.is::<E>() || Arc::strong_count(original) > owners {
        return None;
    }
    let trace = PartialTrace::default();
    for node in path.into_iter().rev() {
        let item = &node.items[0];
        if let Some(earlier) = &item.failure.0.trace {
            trace.continue_from(earlier);
        }
        if let Some(process) = item
            .process
            .as_ref()
            .filter(|it| !is_entry(it, &node.scope))
        {
            trace.come_out_of(Place::Process(process.clone()));
        }
        trace.come_out_of(Place::Scope(node.scope.clone()));
    }
    Some((original.clone(), trace))
}
