//! The primitives that open one child scope and wait for it, and `cancel!`.

use std::convert::Infallible;
use std::future::poll_fn;

use crate::kernel::{ChildScope, Cx, Deadline, Job, Policy, ScopeKind, Timeout, running};

/// Implements `branch!`.
#[inline]
pub fn branch<W, T>(_: Cx<'_>, job: Job<W, T>) -> ChildScope<W, T> {
    ChildScope::open(job, ())
}

/// Implements `shield!`.
#[inline]
pub fn shield<W, T>(_: Cx<'_>, job: Job<W, T>) -> ChildScope<W, T> {
    ChildScope::open(job, ScopeKind::Shield)
}

/// Implements `interruptible!`.
pub fn interruptible<W, T>(_: Cx<'_>, job: Job<W, T>) -> ChildScope<W, T> {
    ChildScope::open(job, ScopeKind::Interruptible)
}

/// Implements `timeout!`.
#[inline]
pub fn timeout<W, T>(_: Cx<'_>, when: impl Deadline, job: Job<W, T>) -> ChildScope<W, T> {
    ChildScope::open(job, Timeout(when))
}

/// Implements `autonomy!`.
pub fn autonomy<W, T>(_: Cx<'_>, policy: Policy, job: Job<W, T>) -> ChildScope<W, T> {
    ChildScope::open(job, policy)
}

/// Implements `cancel!()`.
pub fn cancel(_: Cx<'_>) -> impl Future<Output = Infallible> + use<> {
    poll_fn(|_| running::cancel_scope())
}
