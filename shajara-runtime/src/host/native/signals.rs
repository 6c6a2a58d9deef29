//! Turns Ctrl-C, SIGTERM and SIGHUP into requests to stop, and on Windows the console's events.
//!
//! The first request cancels the root of `#[shajara::main]`, unless `shutdown_signal` has claimed
//! it, and the second ends the program. The handlers are installed only while a `main` or a claim
//! needs them. Requests are served on a thread of their own, so a blocked tree can still be stopped.

#![cfg_attr(not(any(unix, windows)), allow(dead_code, unused_imports))]

use std::ffi::c_int;
use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use slotmap::{DefaultKey, SlotMap};

use self::system::Handlers;

use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::error::{RawFailure, ScopeError, call_out, report};
use crate::kernel::{Latch, Wait};
use crate::sys::Instant;

/// Signals this soon after the first count as the same request. The `timeout` command signals both
/// its child and its process group, and a wrapper program may forward a Ctrl-C that the terminal
/// has already delivered.
const REPEAT: Duration = Duration::from_millis(500);

static REQUESTS: LazyLock<Mutex<Requests>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Requests {
    handlers: Handlers,
    listeners: SlotMap<DefaultKey, Arc<dyn Listener>>,
    claims: usize,
    /// When the first request arrived.
    first: Option<Instant>,
    /// Set by the first request.
    requested: Arc<Latch>,
}

#[derive(Clone, Copy)]
#[cfg_attr(windows, expect(dead_code, reason = "every event has the same effect"))]
pub(super) struct Signal(c_int);

/// A running `#[shajara::main]`.
pub(super) trait Listener: Send + Sync {
    /// Called on the first request, unless a [`Claim`] exists.
    fn cancel(&self, signal: Signal);

    /// Prints what is still running. Called on the second request, just before the program ends, so
    /// it must not block for long.
    fn report_forced_exit(&self);
}

/// Keeps a listener registered until this guard is dropped.
pub(super) struct Listening(DefaultKey);

impl Listening {
    pub(super) fn start(listener: Arc<dyn Listener>) -> io::Result<Self> {
        let mut requests = REQUESTS.lock();
        requests.handlers.install()?;
        requests.reset_if_unused();
        Ok(Self(requests.listeners.insert(listener)))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let mut requests = REQUESTS.lock();
        let listener = requests.listeners.remove(self.0);
        requests.reset_if_unused();
        requests.remove_unneeded_handlers();
        drop((requests, listener));
    }
}

/// While a claim exists, the first request sets a latch and cancels nothing.
pub(super) struct Claim {
    /// Ready once the first request has arrived.
    pub(super) requested: Wait,
}

impl Claim {
    pub(super) fn new() -> Self {
        let mut requests = REQUESTS.lock();
        requests.claims += 1;
        let (installed, requested) = (requests.handlers.install(), requests.requested.wait());
        drop(requests);
        if let Err(error) = installed {
            let error = io::Error::new(error.kind(), format!("cannot listen for signals: {error}"));
            report(ScopeError::of(Label::OUTSIDE, RawFailure::error(error)));
        }
        Self { requested }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut requests = REQUESTS.lock();
        requests.claims -= 1;
        requests.remove_unneeded_handlers();
    }
}

impl Requests {
    /// Lets the next signal count as a first request again, if no listener or claim is left.
    fn reset_if_unused(&mut self) {
        if self.listeners.is_empty() && self.claims == 0 && self.first.take().is_some() {
            self.requested = Arc::default();
        }
    }

    /// Removes the handlers if nothing needs them. A program that is draining after a first request
    /// keeps them, to tell a repeat from a second request.
    fn remove_unneeded_handlers(&mut self) {
        if self.listeners.is_empty() && self.claims == 0 && self.first.is_none() {
            self.handlers.remove();
        }
    }
}

/// Handles one signal, on the signal thread.
#[cfg(any(unix, windows))]
fn receive(signal: Signal) {
    let mut requests = REQUESTS.lock();
    let is_shared = requests.handlers.is_shared(signal);
    // A program that handles SIGHUP itself reloads on it.
    #[cfg(unix)]
    if is_shared && signal.0 == libc::SIGHUP {
        return;
    }
    let listeners = Vec::from_iter(requests.listeners.values().cloned());
    let is_claimed = requests.claims > 0;
    match requests.first {
        Some(first) if first.elapsed() < REPEAT => {}
        Some(_) => {
            drop(requests);
            for listener in listeners {
                call_out(|| listener.report_forced_exit());
            }
            signal.die();
        }
        // The signal arrived just as our handlers were removed, or through another handler that
        // calls ours.
        None if listeners.is_empty() && !is_claimed => {
            if !is_shared {
                signal.die();
            }
        }
        None => {
            requests.first = Some(Instant::now());
            let requested = requests.requested.clone();
            drop(requests);
            for listener in listeners.iter().filter(|_| !is_claimed) {
                listener.cancel(signal);
            }
            call_out(|| requested.set());
        }
    }
}

#[cfg(unix)]
mod system {
    use std::io::{self, Read};
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;
    use std::thread;

    use super::{Signal, receive};
    use crate::kernel::os::{Catcher, die_of};

    pub(super) struct Handlers {
        catchers: [Catcher; 3],
        /// The socket that the handlers write to, once the thread that reads it has started.
        output: Option<&'static UnixStream>,
    }

    impl Default for Handlers {
        fn default() -> Self {
            Self {
                catchers: [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(Catcher::new),
                output: None,
            }
        }
    }

    impl Handlers {
        /// Installs the handlers. On failure, the signals keep their previous actions.
        pub(super) fn install(&mut self) -> io::Result<()> {
            let output = match self.output {
                Some(output) => output,
                None => *self.output.insert(start_thread()?),
            };
            for catcher in &mut self.catchers {
                catcher.install(output.as_fd());
            }
            Ok(())
        }

        pub(super) fn remove(&mut self) {
            self.catchers.iter_mut().for_each(Catcher::remove);
        }

        /// Whether the program also has a handler of its own for `signal`.
        pub(super) fn is_shared(&self, signal: Signal) -> bool {
            (self.catchers.iter()).any(|own| own.signal() == signal.0 && own.is_shared())
        }
    }

    fn start_thread() -> io::Result<&'static UnixStream> {
        let (output, mut input) = UnixStream::pair()?;
        output.set_nonblocking(true)?;
        let thread = thread::Builder::new().name("shajara-signals".into());
        thread.spawn(move || {
            let mut number = [0];
            while input.read_exact(&mut number).is_ok() {
                receive(Signal(number[0].into()));
            }
        })?;
        Ok(Box::leak(Box::new(output)))
    }

    impl Signal {
        /// Ends the program so that its parent sees this signal as the cause.
        pub(crate) fn die(self) -> ! {
            die_of(self.0)
        }
    }
}

/// The crate `ctrlc` would not do here: its handler returns at once, and when the console is closing,
/// Windows then ends the program.
#[cfg(windows)]
mod system {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    use std::{io, process, thread};

    use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
    use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT};

    use super::{Signal, receive};
    use crate::kernel::os::on_console_event;

    /// Whether the handler takes events. It is never removed, which could wait for a call of it that
    /// never returns.
    static IS_ACTIVE: AtomicBool = AtomicBool::new(false);

    #[derive(Default)]
    pub(super) struct Handlers {
        is_added: bool,
    }

    impl Handlers {
        pub(super) fn install(&mut self) -> io::Result<()> {
            if !self.is_added {
                on_console_event(handle)?;
                self.is_added = true;
            }
            IS_ACTIVE.store(true, SeqCst);
            Ok(())
        }

        pub(super) fn remove(&mut self) {
            IS_ACTIVE.store(false, SeqCst);
        }

        /// Windows gives an event to one handler only.
        pub(super) fn is_shared(&self, _: Signal) -> bool {
            false
        }
    }

    extern "system" fn handle(event: u32) -> i32 {
        let is_request = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT | CTRL_CLOSE_EVENT);
        if !is_request || !IS_ACTIVE.load(SeqCst) {
            return 0;
        }
        receive(Signal(event as _));
        if event == CTRL_CLOSE_EVENT {
            // Windows ends the program as soon as this returns, and otherwise after a few seconds.
            loop {
                thread::park();
            }
        }
        1
    }

    impl Signal {
        /// Ends the program with the status that the default handler gives.
        pub(crate) fn die(self) -> ! {
            process::exit(STATUS_CONTROL_C_EXIT)
        }
    }
}

/// On other platforms, signals keep their default behaviour.
#[cfg(not(any(unix, windows)))]
mod system {
    use super::Signal;

    #[derive(Default)]
    pub(super) struct Handlers;

    impl Handlers {
        pub(super) fn install(&mut self) -> std::io::Result<()> {
            Ok(())
        }

        pub(super) fn remove(&mut self) {}
    }

    impl Signal {
        pub(crate) fn die(self) -> ! {
            std::process::exit(128 + self.0)
        }
    }
}
