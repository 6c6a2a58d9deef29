//! Turns Ctrl-C, SIGTERM and SIGHUP into requests to stop, and on Windows the console's events.
//!
//! The first request cancels the root of `#[shajara::main]`, unless `shutdown_signal` has claimed
//! it, and the second ends the program. A Ctrl-C that `ctrl_c` takes is no request. The handlers are
//! installed only while one of these needs them.
//!
//! A handler only counts its signal. Whoever comes first then acts on it: a tree that is about to poll a
//! process, or a thread of our own, through which a blocked tree can still be stopped.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use slotmap::{DefaultKey, SlotMap};

use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex, MutexGuard};
use crate::error::{RawFailure, ScopeError, call_out, report};
use crate::kernel::{Latch, LatchWait};
use crate::sys::os::signals::{Handlers, Signal};
use crate::sys::{Instant, signal_counts};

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

/// What the first request to stop asks of a listener.
#[derive(Clone, Copy)]
pub(super) enum FirstRequest {
    Cancel(Signal),
    /// `shutdown_signal` has claimed it, so the program stops itself.
    Claimed,
}

/// A running `#[shajara::main]`.
pub(super) trait Listener: Send + Sync {
    /// Called on the first request, under a lock, so it must run no user code.
    fn stop(self: Arc<Self>, request: FirstRequest);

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
pub(super) struct ShutdownClaim {
    /// Ready once the first request has arrived.
    pub(super) requested: LatchWait,
}

impl ShutdownClaim {
    pub(super) fn new() -> Self {
        let mut requests = up_to_date();
        requests.claims += 1;
        let requested = requests.requested.wait();
        install_or_report(requests);
        Self { requested }
    }
}

impl Drop for ShutdownClaim {
    fn drop(&mut self) {
        let mut requests = up_to_date();
        requests.claims -= 1;
        requests.remove_unneeded_handlers();
    }
}

/// Takes the next Ctrl-C that no newer one of these takes.
pub(super) struct Interceptor {
    pub(super) taken: LatchWait,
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
        signal_counts::set_dispatch(dispatch);
        self.handlers.install(serve)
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
        let request = if is_claimed {
            FirstRequest::Claimed
        } else {
            FirstRequest::Cancel(signal)
        };
        for listener in self.listeners.values() {
            listener.clone().stop(request);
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
        for _ in 0..signal.take_count() {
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
