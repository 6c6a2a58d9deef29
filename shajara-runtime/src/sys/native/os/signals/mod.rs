//! Catches the signals that ask a program to stop.
//!
//! While [`Handlers`] are installed, each signal is counted at once. The function that was given to
//! `install` is then called on an ordinary thread, where it may lock and block.

#[cfg(unix)]
mod catcher;
#[cfg(unix)]
mod unix;
#[cfg(not(any(unix, windows)))]
mod unsupported;
#[cfg(windows)]
mod windows;

use std::ffi::c_int;

#[cfg(unix)]
pub(crate) use self::unix::{Handlers, deliver_pending};
#[cfg(not(any(unix, windows)))]
pub(crate) use self::unsupported::{Handlers, deliver_pending};
#[cfg(windows)]
pub(crate) use self::windows::{Handlers, deliver_pending};
use crate::sys::signal_counts;

/// A Unix signal, or an event of the Windows console.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Signal(c_int);

impl Signal {
    /// Returns how often this signal has arrived since the last call.
    pub(crate) fn take_count(self) -> u32 {
        signal_counts::take(self.0 as usize)
    }
}
