//! The console's events: Ctrl-C, Ctrl-Break and its closing.
//!
//! The crate `ctrlc` would not do here: its handler returns at once, and when the console is closing,
//! Windows then ends the program.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{io, process, thread};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
};

use super::Signal;
use crate::sys::signal_counts;

/// Whether the handler takes events. It is never removed, which could wait for a call of it that
/// never returns.
static IS_ACTIVE: AtomicBool = AtomicBool::new(false);
static AFTER_SIGNAL: OnceLock<fn()> = OnceLock::new();

#[derive(Default)]
pub(crate) struct Handlers {
    is_added: bool,
}

impl Handlers {
    pub(crate) fn install(&mut self, after_signal: fn()) -> io::Result<()> {
        AFTER_SIGNAL.get_or_init(|| after_signal);
        if !self.is_added {
            on_console_event(handle)?;
            self.is_added = true;
        }
        IS_ACTIVE.store(true, SeqCst);
        Ok(())
    }

    pub(crate) fn remove(&mut self) {
        IS_ACTIVE.store(false, SeqCst);
    }

    /// Windows gives an event to one handler only.
    pub(crate) fn is_shared(&self, _: Signal) -> bool {
        false
    }
}

/// Has `handler` called with each event of the console from now on, on a thread that the system starts
/// for it. An event for which it returns 0 goes on to older handlers, and last to the default one.
fn on_console_event(handler: extern "system" fn(u32) -> i32) -> io::Result<()> {
    // SAFETY: `handler` is a safe function with the system's signature, and cannot unwind.
    match unsafe { SetConsoleCtrlHandler(Some(handler), 1) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

extern "system" fn handle(event: u32) -> i32 {
    let is_request = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT | CTRL_CLOSE_EVENT);
    if !is_request || !IS_ACTIVE.load(SeqCst) {
        return 0;
    }
    signal_counts::note(event as usize);
    if let Some(after_signal) = AFTER_SIGNAL.get() {
        after_signal();
    }
    if event == CTRL_CLOSE_EVENT {
        // Windows ends the program as soon as this returns, and otherwise after a few seconds.
        loop {
            thread::park();
        }
    }
    1
}

impl Signal {
    pub(crate) const CTRL_C: Self = Self(CTRL_C_EVENT as _);
    pub(crate) const HANGUP: Option<Self> = None;
    pub(crate) const ALL: &[Self] = &[
        Self::CTRL_C,
        Self(CTRL_BREAK_EVENT as _),
        Self(CTRL_CLOSE_EVENT as _),
    ];

    /// Ends the program with the status that the default handler gives.
    pub(crate) fn die(self) -> ! {
        process::exit(STATUS_CONTROL_C_EXIT)
    }
}

/// Windows starts a thread for each event, so none is ever pending.
pub(crate) fn deliver_pending() {}
