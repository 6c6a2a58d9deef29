//! The parts of tokio that exist only if the user's build turns their features on.
//!
//! An inherent method wins over a trait's, and an inner glob import over an outer function. So each stand-in
//! here is used only if tokio lacks the real thing, and shajara needs no feature for that.

#![allow(
    dead_code,
    unused_imports,
    reason = "which names are used depends on tokio's features"
)]

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::runtime::Builder;

trait StandIns {
    fn start_paused(&mut self, _: bool) {}
    fn enable_io(&mut self) {}
}

impl StandIns for Builder {}

mod stand_ins {
    /// tokio's returns `()`.
    pub(super) fn pause() -> bool {
        false
    }

    pub(super) async fn advance(_: std::time::Duration) {}
}

/// Whether tokio has the feature `test-util`. This is known at compile time.
#[inline(always)]
pub(crate) fn has_test_util() -> bool {
    fn returns_unit<R>(_: impl Fn() -> R) -> bool {
        size_of::<R>() == 0
    }
    use self::stand_ins::pause;
    {
        use tokio::time::*;
        returns_unit(pause)
    }
}

/// Moves the paused clock of this thread's runtime.
pub(super) fn advance(by: Duration) {
    use self::stand_ins::advance;
    {
        use tokio::time::*;
        // The first poll moves the clock, and the rest only yields.
        let _ = pin!(advance(by)).poll(&mut Context::from_waker(Waker::noop()));
    }
}

pub(crate) fn start_paused(builder: &mut Builder) {
    builder.start_paused(true);
}

pub(crate) fn enable_io(builder: &mut Builder) {
    builder.enable_io();
}
