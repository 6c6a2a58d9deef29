//! Lets a signal's handler reach every tree before that tree's next poll of a process.
//!
//! A handler may take no lock, so it only counts the signal. A tree that finds the count changed has
//! the host act on the signals, and then looks whether that has cancelled it.

use std::sync::OnceLock;

use super::Tree;
use crate::sys::signal_counts;
pub(in crate::kernel) use crate::sys::signal_counts::total;

static DISPATCH: OnceLock<fn()> = OnceLock::new();

/// Sets the function that acts on the signals so far. It must not return while another thread is
/// still acting on one.
pub(crate) fn set_dispatch(dispatch: fn()) {
    DISPATCH.get_or_init(|| dispatch);
}

impl Tree {
    /// Whether a signal has arrived since the last call of `check_os_signals`.
    #[inline(always)]
    pub(in crate::kernel) fn has_new_os_signals(&self) -> bool {
        total() != self.os_signals_seen.get()
    }

    #[cold]
    pub(in crate::kernel) fn check_os_signals(&self) {
        self.os_signals_seen
            .set(signal_counts::total_synchronized());
        if let Some(dispatch) = DISPATCH.get() {
            dispatch();
        }
        let has_root = self.update(|state| state.scopes.contains_key(state.root));
        if has_root {
            self.apply_cancel_request();
        }
    }
}
