//! Lets a signal's handler reach every tree before that tree's next poll of a process.
//!
//! A handler may take no lock, so it only counts the signal. A tree that finds the count changed has
//! the host act on the signals, and then looks whether that has cancelled it.

use super::Tree;
use crate::sys::signal_counts;

impl Tree {
    /// Whether a signal has arrived since the last call of `check_os_signals`.
    #[inline(always)]
    pub(in crate::kernel) fn has_new_os_signals(&self) -> bool {
        signal_counts::total() != self.os_signals_seen.get()
    }

    /// Whether a signal has arrived, or another thread has cancelled the root. Nothing is then polled in place.
    #[inline(always)]
    pub(in crate::kernel) fn is_interrupted(&self) -> bool {
        self.has_new_os_signals() || self.handle.is_cancel_requested()
    }

    #[cold]
    pub(in crate::kernel) fn check_os_signals(&self) {
        self.os_signals_seen
            .set(signal_counts::total_synchronized());
        signal_counts::dispatch();
        let has_root = self.update(|state| state.scopes.contains_key(state.root));
        if has_root {
            self.apply_cancel_request();
        }
    }
}
