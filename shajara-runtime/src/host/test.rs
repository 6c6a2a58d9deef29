//! `#[shajara::test]`.

use std::time::Duration;

use super::{RootOutput, Runtime};
use crate::Routine;

/// How long a test on the virtual clock may wait with nothing due.
const STALL_LIMIT: Duration = Duration::from_secs(5);

/// What the attribute was given.
pub struct TestOptions {
    /// The test's module path and name.
    pub path: &'static str,
    /// The package that it is in.
    pub package: &'static str,
    /// `real_clock`.
    pub real_clock: bool,
    /// `explore = n`.
    pub explore: Option<u64>,
    /// `explore_cancel`.
    pub explore_cancel: bool,
}

/// Runs the routine that `make` gives, and panics with the report if it fails.
#[track_caller]
pub fn test<R: Routine<Output: RootOutput>>(options: TestOptions, make: impl Fn() -> R) {
    let runtime = match options.real_clock {
        true => Runtime::new(),
        false => Runtime::new().virtual_clock().stall_limit(STALL_LIMIT),
    };
    if let Err(error) = runtime.prepare(false, None).run(make()) {
        panic!("{error:?}");
    }
}
