//! One clock for shajara's timers and tokio's (rules 6 and 46).
//!
//! Either a launch follows the clock of a runtime that a test has `paused`, or a run on the virtual clock
//! pauses its own runtime and moves it with a `timekeeper`. `tokio_runtime` lists what this assumes of tokio.

mod drivers;
mod optional;
pub(super) mod paused;
mod timekeeper;

use std::sync::mpsc;

use tokio::runtime::{Handle, Id, RuntimeFlavor};

pub(super) use self::timekeeper::RunTimekeeper;
use crate::kernel::TimeSource;
use crate::sys::Instant;

/// Returns this thread's runtime, if its clock is paused. Without `test-util`, this compiles to nothing.
#[inline]
fn paused_runtime() -> Option<Handle> {
    if !optional::has_test_util() {
        return None;
    }
    let runtime = Handle::try_current().ok()?;
    (runtime.runtime_flavor() == RuntimeFlavor::CurrentThread && stands_still()).then_some(runtime)
}

/// Whether the clock of this thread's runtime is paused.
pub(super) fn is_clock_paused() -> bool {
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
struct TokioClock(Id);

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
struct Hold {
    _release: mpsc::Sender<()>,
}

impl Hold {
    /// Holds the clock of this thread's runtime.
    fn new() -> Self {
        let (_release, released) = mpsc::channel();
        tokio::task::spawn_blocking(move || released.recv());
        Self { _release }
    }
}
