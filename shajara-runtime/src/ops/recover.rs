//! `guard!` and `resumable!` (rule 22).
//!
//! When its work fails, `resumable!` asks the enclosing guards, innermost first, for a substitute
//! value.

use super::branch::branch;
use crate::error::ScopeError;
use crate::kernel::{BorrowGuard, ChildScope, Cx, Guarded, Job, running};

/// Implements `guard!`.
#[allow(clippy::type_complexity)]
pub fn guard<F, H, V: 'static, W, T>(
    _: Cx<'_>,
    handler: F,
    job: Job<W, T>,
) -> ChildScope<(F, BorrowGuard<H, V>, W), T, Guarded>
where
    F: Fn(ScopeError) -> Job<H, Option<V>>,
{
    ChildScope::guard(handler, job)
}

/// Implements `resumable!`.
pub async fn resumable<W, T: 'static>(cx: Cx<'_>, job: Job<W, T>) -> Result<T, ScopeError> {
    let mut held = match branch(cx, job).await {
        Ok(value) => return Ok(value),
        Err(error) => Unreceived(vec![error]),
    };
    let mut asked = None;
    while let Some((guard, reply)) = ChildScope::ask_guard(asked, &held.0[0]) {
        match reply.await {
            Ok(None) => asked = Some(guard),
            Ok(Some(substitute)) => {
                held.0.remove(0).dismiss();
                return Ok(substitute);
            }
            Err(error) => return Err(held.0.remove(0).and(error.into_raw())),
        }
    }
    Err(held.0.remove(0))
}

/// Errors that a primitive holds while it waits. If the primitive is dropped meanwhile, the errors
/// that contain failures pass to its scope.
#[derive(Default)]
pub(crate) struct Unreceived(pub(crate) Vec<ScopeError>);

impl Drop for Unreceived {
    fn drop(&mut self) {
        self.0
            .drain(..)
            .filter(ScopeError::has_failures)
            .for_each(running::pass_up);
    }
}
