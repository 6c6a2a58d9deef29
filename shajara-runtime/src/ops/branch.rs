//! The primitives that open one child scope and wait for it, and `cancel!`.

use std::convert::Infallible;
use std::future::poll_fn;

use crate::kernel::{
    ChildScope, Cx, Deadline, Interruptible, Job, Policy, Shield, Timeout, running,
};

/// Implements `branch!`.
#[inline]
pub fn branch<W, T>(_: Cx<'_>, job: Job<W, T>) -> ChildScope<W, T> {
    ChildScope::open(job, ())
}

/// Implements `shield!`.
#[inline]
pub fn shield<W, T>(_: Cx<'_>, job: Job<W, T>) -> ChildScope<W, T, Shield> {
    ChildScope::open(job, Shield)
}

/// Implements `interruptible!`.
pub fn interruptible<W, T>(_: Cx<'_>, job: Job<W, T>) -> ChildScope<W, T, Interruptible> {
    ChildScope::open(job, Interruptible)
}

/// Implements `timeout!`.
#[inline]
pub fn timeout<W, T, D: Deadline>(
    _: Cx<'_>,
    when: D,
    job: Job<W, T>,
) -> ChildScope<W, T, Timeout<D>> {
    ChildScope::open(job, Timeout(when))
}

/// Implements `autonomy!`.
pub fn autonomy<W, T>(_: Cx<'_>, policy: Policy, job: Job<W, T>) -> ChildScope<W, T, Policy> {
    ChildScope::open(job, policy)
}

/// Implements `cancel!()`.
pub fn cancel(_: Cx<'_>) -> impl Future<Output = Infallible> + use<> {
    poll_fn(|_| running::cancel_scope())
}
