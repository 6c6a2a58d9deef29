//! Reads, moves and holds tokio's clock, so that shajara's timers and tokio's can share it (rules 6 and 46).

use std::sync::mpsc;

use tokio::runtime::{Handle, Id, RuntimeFlavor};

use super::optional;
use crate::shared::TimeSource;
use crate::sys::Instant;

/// Returns this thread's runtime, if its clock is paused. Without `test-util`, this compiles to nothing.
#[inline]
pub(super) fn paused_runtime() -> Option<Handle> {
    if !optional::has_test_util() {
        return None;
    }
    let runtime = Handle::try_current().ok()?;
    (runtime.runtime_flavor() == RuntimeFlavor::CurrentThread && stands_still()).then_some(runtime)
}

/// Whether the clock of this thread's runtime is paused.
pub(crate) fn is_clock_paused() -> bool {
    paused_runtime().is_some()
}

/// Whether tokio's clock stands still while the real one moves.
fn stands_still() -> bool {
    let first = tokio::time::Instant::now();
    if tokio::time::Instant::now() != first {
        return false;
    }
    let real = Instant::now();
    while Instant::now() == real {}
    tokio::time::Instant::now() == first
}

/// The clock of the runtime with this id. tokio lets a thread use only that of the runtime it has entered.
pub(crate) struct TokioClock(pub(crate) Id);

impl TimeSource for TokioClock {
    fn now(&self) -> Option<Instant> {
        let is_entered = Handle::try_current().is_ok_and(|runtime| runtime.id() == self.0);
        is_entered.then(|| tokio::time::Instant::now().into_std())
    }

    fn advance_to(&self, instant: Instant) {
        if let Some(now) = self.now().filter(|_| stands_still()) {
            optional::advance(instant.saturating_duration_since(now));
        }
    }
}

/// Stops a paused clock from jumping until it is dropped, as any `spawn_blocking` does while it runs.
pub(crate) struct ClockHold {
    _release: mpsc::Sender<()>,
}

impl ClockHold {
    /// Holds the clock of this thread's runtime.
    pub(crate) fn new() -> Self {
        let (_release, released) = mpsc::channel();
        tokio::task::spawn_blocking(move || released.recv());
        Self { _release }
    }
}
