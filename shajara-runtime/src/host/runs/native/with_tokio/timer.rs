//! Wakes the tree of a run with a timer of the run's own runtime, which spares it a switch to the timer thread
//! and back.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::runtime::{Runtime, RuntimeFlavor};
use tokio::time::Sleep;

use crate::sys::{ExecutorTimer, Instant};

/// The longest sleep that is asked of tokio, which overflows near the end of time.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub(super) struct RunTimer(Pin<Box<Sleep>>);

impl RunTimer {
    /// A multi-thread runtime has none to give: its timers wait while its workers are busy, and the run does not.
    pub(super) fn of(runtime: &Runtime) -> Option<Self> {
        let _entered = runtime.enter();
        (runtime.handle().runtime_flavor() == RuntimeFlavor::CurrentThread)
            .then(|| Self(Box::pin(tokio::time::sleep(LONGEST_SLEEP))))
    }
}

impl ExecutorTimer for RunTimer {
    fn try_set(&mut self, deadline: Instant, waker: &Waker) -> bool {
        let (before, now) = (Instant::now(), tokio::time::Instant::now());
        // A test may have paused or moved tokio's clock.
        if !(before..=Instant::now()).contains(&now.into_std()) {
            return false;
        }
        let mut sleep = self.0.as_mut();
        (sleep.as_mut()).reset((now + LONGEST_SLEEP).min(deadline.into()));
        if sleep.poll(&mut Context::from_waker(waker)).is_ready() {
            waker.wake_by_ref();
        }
        true
    }
}
