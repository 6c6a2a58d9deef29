//! What the expansion of `#[shajara::test]` passes to the runtime.

use std::time::Duration;

/// The arguments of `#[shajara::test]`, and the identity of the test.
pub struct TestOptions {
    /// The test's module path and name.
    pub path: &'static str,
    /// The package that the test is in.
    pub package: &'static str,
    /// The kind of its target, with a dot after it, or nothing for an integration test.
    pub target: &'static str,
    /// The arguments that make cargo choose the features that it was built with.
    pub features: &'static str,
    /// `real_clock`.
    pub real_clock: bool,
    /// `explore = n`.
    pub explore: Option<u64>,
    /// `explore_all = k`.
    pub explore_all: Option<usize>,
    /// `io_wait = duration`.
    pub io_wait: Option<Duration>,
    /// `stall_limit = duration`.
    pub stall_limit: Option<Duration>,
    /// `explore_cancel`.
    pub explore_cancel: bool,
}
