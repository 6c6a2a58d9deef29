//! Turns Ctrl-C, SIGTERM and SIGHUP into requests to stop, and on Windows the console's events.
//!
//! The first request cancels the root of `#[shajara::main]`, unless `shutdown_signal` has claimed
//! it, and the second ends the program. A Ctrl-C that `ctrl_c` takes is no request. The handlers are
//! installed only while one of these needs them.
//!
//! A handler only counts its signal. Whoever comes first then acts on it: a tree that is about to poll a
//! process, or a thread of our own, through which a blocked tree can still be stopped.

#![cfg_attr(not(any(unix, windows)), allow(dead_code, unused_imports))]

use std::ffi::c_int;
use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use slotmap::{DefaultKey, SlotMap};

use self::system::Handlers;

use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex, MutexGuard};
use crate::error::{RawFailure, ScopeError, call_out, report};
use crate::kernel::{Latch, Wait, os_signals};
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
    /// The futures of `ctrl_c` that have yet to take one, oldest first.
    interceptors: Vec<Arc<Latch>>,
    /// When one of them last did.
    intercepted: Option<Instant>,
    /// The signal that is to end the program, which is left to the signal thread.
    fatal: Option<Signal>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Signal(c_int);

/// A running `#[shajara::main]`.
pub(super) trait Listener: Send + Sync {
    /// Called on the first request, under a lock, so it must run no user code.
    fn stop(self: Arc<Self>, signal: Signal, is_claimed: bool);

    /// Prints what is still running. Called on the second request, just before the program ends, so
    /// it must not block for long.
    fn report_forced_exit(&self);
}

/// Keeps a listener registered until this guard is dropped.
pub(super) struct Listening(DefaultKey);

impl Listening {
    pub(super) fn start(listener: Arc<dyn Listener>) -> io::Result<Self> {
        let mut requests = REQUESTS.lock();
        requests.install()?;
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
        let mut requests = up_to_date();
        requests.claims += 1;
        let requested = requests.requested.wait();
        install_or_report(requests);
        Self { requested }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut requests = up_to_date();
        requests.claims -= 1;
        requests.remove_unneeded_handlers();
    }
}

/// Takes the next Ctrl-C that no newer one of these takes.
pub(super) struct Interceptor {
    pub(super) taken: Wait,
}

impl Interceptor {
    pub(super) fn new() -> Self {
        let (mut requests, latch) = (up_to_date(), Arc::<Latch>::default());
        let taken = latch.wait();
        requests.interceptors.push(latch);
        install_or_report(requests);
        Self { taken }
    }
}

impl Drop for Interceptor {
    fn drop(&mut self) {
        let mut requests = up_to_date();
        (requests.interceptors).retain(|latch| !Arc::ptr_eq(latch, &self.taken.latch));
        requests.remove_unneeded_handlers();
    }
}

/// Locks the requests, once the signals so far have gone to those who were there when they came.
fn up_to_date() -> MutexGuard<'static, Requests> {
    dispatch();
    REQUESTS.lock()
}

fn install_or_report(mut requests: MutexGuard<'_, Requests>) {
    let installed = requests.install();
    drop(requests);
    if let Err(error) = installed {
        let error = io::Error::new(error.kind(), format!("cannot listen for signals: {error}"));
        report(ScopeError::of(Label::OUTSIDE, RawFailure::error(error)));
    }
}

impl Requests {
    fn install(&mut self) -> io::Result<()> {
        os_signals::set_dispatch(dispatch);
        self.handlers.install()
    }

    /// Lets the next signal count as a first request again, if no listener or claim is left.
    fn reset_if_unused(&mut self) {
        if self.listeners.is_empty() && self.claims == 0 && self.first.take().is_some() {
            self.requested = Arc::default();
        }
    }

    /// Removes the handlers if nothing needs them. They stay after a first request, and just after a
    /// Ctrl-C was taken, to tell a repeat from a new signal.
    fn remove_unneeded_handlers(&mut self) {
        let is_used =
            !self.listeners.is_empty() || self.claims > 0 || !self.interceptors.is_empty();
        if !is_used && self.first.is_none() && !is_recent(self.intercepted) {
            self.handlers.remove();
        }
    }

    /// Acts on one signal, and returns the latch that it sets.
    fn receive(&mut self, signal: Signal) -> Option<Arc<Latch>> {
        let is_shared = self.handlers.is_shared(signal);
        let is_ctrl_c = signal == Signal::CTRL_C;
        // A program that handles SIGHUP itself reloads on it.
        let is_reload = is_shared && Some(signal) == Signal::HANGUP;
        if is_reload || is_recent(self.first) || is_ctrl_c && is_recent(self.intercepted) {
            return None;
        }
        if is_ctrl_c && let Some(interceptor) = self.interceptors.pop() {
            self.intercepted = Some(Instant::now());
            return Some(interceptor);
        }
        let is_claimed = self.claims > 0;
        if self.first.is_some() {
            self.fatal = Some(signal);
            return None;
        }
        if self.listeners.is_empty() && !is_claimed {
            // Nothing of ours wants it, so it does what it would without our handler.
            self.fatal = self.fatal.or((!is_shared).then_some(signal));
            return None;
        }
        self.first = Some(Instant::now());
        for listener in self.listeners.values() {
            listener.clone().stop(signal, is_claimed);
        }
        Some(self.requested.clone())
    }
}

fn is_recent(signal: Option<Instant>) -> bool {
    signal.is_some_and(|arrived| arrived.elapsed() < REPEAT)
}

/// Acts on the signals that have arrived, except for ending the program.
pub(super) fn dispatch() {
    let (mut requests, mut latches) = (REQUESTS.lock(), Vec::new());
    for &signal in Signal::ALL {
        for _ in 0..os_signals::take(signal.0 as usize) {
            latches.extend(requests.receive(signal));
        }
    }
    drop(requests);
    for latch in latches {
        call_out(|| latch.set());
    }
}

/// Runs on the signal thread, after each signal.
fn serve() {
    let requests = up_to_date();
    if let Some(signal) = requests.fatal {
        let listeners = Vec::from_iter(requests.listeners.values().cloned());
        drop(requests);
        for listener in listeners {
            call_out(|| listener.report_forced_exit());
        }
        signal.die();
    }
}

#[cfg(unix)]
mod system {
    use std::io::{self, Read};
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;
    use std::{process, thread};

    use super::{Signal, serve};
    use crate::kernel::os::{Catcher, die_of};

    pub(super) struct Handlers {
        catchers: [Catcher; 3],
        /// The socket that the handlers write to, and the process whose thread reads it.
        output: Option<(&'static UnixStream, u32)>,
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
                Some((output, reader)) if reader == process::id() => output,
                _ => self.output.insert((start_thread()?, process::id())).0,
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
            while input.read_exact(&mut [0]).is_ok() {
                serve();
            }
        })?;
        Ok(Box::leak(Box::new(output)))
    }

    impl Signal {
        pub(super) const CTRL_C: Self = Self(libc::SIGINT);
        pub(super) const HANGUP: Option<Self> = Some(Self(libc::SIGHUP));
        pub(super) const ALL: &[Self] = &[Self::CTRL_C, Self(libc::SIGTERM), Self(libc::SIGHUP)];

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

    use super::{Signal, serve};
    use crate::kernel::os::on_console_event;
    use crate::kernel::os_signals;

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
        os_signals::note(event as usize);
        serve();
        if event == CTRL_CLOSE_EVENT {
            // Windows ends the program as soon as this returns, and otherwise after a few seconds.
            loop {
                thread::park();
            }
        }
        1
    }

    impl Signal {
        pub(super) const CTRL_C: Self = Self(CTRL_C_EVENT as _);
        pub(super) const HANGUP: Option<Self> = None;
        pub(super) const ALL: &[Self] = &[
            Self::CTRL_C,
            Self(CTRL_BREAK_EVENT as _),
            Self(CTRL_CLOSE_EVENT as _),
        ];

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

        pub(super) fn is_shared(&self, _: Signal) -> bool {
            false
        }
    }

    impl Signal {
        pub(super) const CTRL_C: Self = Self(2);
        pub(super) const HANGUP: Option<Self> = None;
        pub(super) const ALL: &[Self] = &[];

        pub(crate) fn die(self) -> ! {
            std::process::exit(128 + self.0)
        }
    }
}
