//! Counts the signals that arrive. A handler may take no lock, so it can do little else.
//!
//! Whoever sees the total change calls [`dispatch`], which acts on them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::*};

/// How often each signal has arrived since it was last taken.
static PENDING: [AtomicU32; 32] = [const { AtomicU32::new(0) }; 32];
/// How many signals have ever arrived.
static TOTAL: AtomicU32 = AtomicU32::new(0);
static DISPATCH: OnceLock<fn()> = OnceLock::new();

/// Counts a signal. This is safe to call in its handler.
pub(super) fn note(signal: usize) {
    PENDING[signal].fetch_add(1, SeqCst);
    TOTAL.fetch_add(1, SeqCst);
}

/// How many signals have ever arrived.
#[inline(always)]
pub(crate) fn total() -> u32 {
    TOTAL.load(Relaxed)
}

/// The same as [`total`], and [`take`] then finds each signal that it includes.
pub(crate) fn total_synchronized() -> u32 {
    TOTAL.load(SeqCst)
}

/// Returns how often `signal` has arrived since the last call.
pub(super) fn take(signal: usize) -> u32 {
    PENDING[signal].swap(0, SeqCst)
}

/// Sets the function that acts on the signals so far. It must not return while another thread is
/// still acting on one.
pub(crate) fn set_dispatch(dispatch: fn()) {
    DISPATCH.get_or_init(|| dispatch);
}

/// Acts on the signals so far, on behalf of code that has seen the total change.
pub(crate) fn dispatch() {
    if let Some(dispatch) = DISPATCH.get() {
        dispatch();
    }
}
