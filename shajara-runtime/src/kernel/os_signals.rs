//! Lets a signal's handler reach every tree before that tree's next poll of a process.
//!
//! A handler may take no lock, so it only counts the signal. A tree that finds the count changed has
//! the host act on the signals, and then looks whether that has cancelled it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::*};

use super::tree::Tree;

/// How often each signal has arrived since the host last took it.
static PENDING: [AtomicU32; 32] = [const { AtomicU32::new(0) }; 32];
/// How many signals have ever arrived.
static TOTAL: AtomicU32 = AtomicU32::new(0);
static DISPATCH: OnceLock<fn()> = OnceLock::new();

/// Counts a signal. This is safe to call in its handler.
pub(crate) fn note(signal: usize) {
    PENDING[signal].fetch_add(1, SeqCst);
    TOTAL.fetch_add(1, SeqCst);
}

/// How many signals have ever arrived.
#[inline(always)]
pub(in crate::kernel) fn total() -> u32 {
    TOTAL.load(Relaxed)
}

/// Returns how often `signal` has arrived since the last call.
pub(crate) fn take(signal: usize) -> u32 {
    PENDING[signal].swap(0, SeqCst)
}

/// Sets the function that acts on the signals so far. It must not return while another thread is
/// still acting on one.
pub(crate) fn set_dispatch(dispatch: fn()) {
    DISPATCH.get_or_init(|| dispatch);
}

impl Tree {
    /// Whether a signal has arrived since the last call of `check_signals`.
    #[inline(always)]
    pub(in crate::kernel) fn has_new_signals(&self) -> bool {
        total() != self.signals_seen.get()
    }

    #[cold]
    pub(in crate::kernel) fn check_signals(&self) {
        self.signals_seen.set(TOTAL.load(SeqCst));
        if let Some(dispatch) = DISPATCH.get() {
            dispatch();
        }
        let has_root = self.update(|state| state.scopes.contains_key(state.root));
        if has_root {
            self.apply_cancel_request();
        }
    }
}
