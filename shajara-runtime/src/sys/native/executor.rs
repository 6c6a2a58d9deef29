//! What a tree needs from the executor that polls it. Only tokio needs any care.

use std::task::Waker;
use std::time::Duration;

/// How long a busy tree keeps its executor's thread (rule 7).
pub(crate) const TIME_SLICE: Duration = Duration::from_micros(200);

/// Whether a tree may be polled now. It always may: the executor shares out its own thread.
#[inline(always)]
pub(crate) fn may_poll(_: &Waker) -> bool {
    true
}

/// Whether tokio's cooperative budget has run out, so that its futures return `Pending` even if
/// ready.
#[inline]
pub(crate) fn is_budget_spent() -> bool {
    #[cfg(feature = "tokio")]
    return !tokio::task::coop::has_budget_remaining();
    #[cfg(not(feature = "tokio"))]
    false
}

/// Runs `poll` with tokio's cooperative budget, on a pool thread. Without a budget, a loop of ready
/// tokio operations would never suspend.
///
/// Outside a task, only `block_on` sets a budget. That takes a lock of its runtime, so each thread
/// has an empty runtime for the purpose, and `poll` must enter the one that it is to use.
pub(crate) fn with_budget<R>(poll: impl FnOnce() -> R) -> R {
    #[cfg(all(feature = "tokio", not(shajara_shuttle)))]
    {
        use tokio::runtime::{Builder, Runtime};
        thread_local! {
            static OWN: Runtime = (Builder::new_current_thread().build())
                .expect("a runtime with no drivers needs nothing from the system");
        }
        OWN.with(|own| own.handle().block_on(async { poll() }))
    }
    #[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
    poll()
}

/// Wakes `waker` once the executor has polled its I/O.
///
/// tokio defers the wake of `yield_now` until it has polled its drivers, or wakes at once on a
/// thread that has no drivers. Other executors' reactors have threads of their own.
pub(crate) fn wake_after_io(waker: &Waker) {
    #[cfg(feature = "tokio")]
    let _ =
        std::pin::pin!(tokio::task::yield_now()).poll(&mut std::task::Context::from_waker(waker));
    #[cfg(not(feature = "tokio"))]
    waker.wake_by_ref();
}
