//! Turns Ctrl-C, SIGTERM and SIGHUP into requests to stop, on Unix.
//!
//! The first request cancels the root of `#[shajara::main]`, unless `shutdown_signal` has claimed
//! it, and the second ends the program. The handlers are installed only while a `main` or a claim
//! needs them. Requests are served on a thread of their own, so a blocked tree can still be stopped.

#![cfg_attr(not(unix), allow(dead_code))]

use std::ffi::c_int;
use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use slotmap::{DefaultKey, SlotMap};

use self::system::Handlers;

use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::error::{RawFailure, ScopeError, call_out, report};
use crate::kernel::Latch;
use crate::sys::Instant;

/// Signals this soon after the first are the same request. `timeout` signals both its child and
/// its process group, and a wrapper forwards a Ctrl-C that the terminal has already delivered.
const REPEAT: Duration = Duration::from_millis(500);

static REQUESTS: LazyLock<Mutex<Requests>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Requests {
    handlers: Handlers,
    listeners: SlotMap<DefaultKey, Arc<dyn Listener>>,
    claims: usize,
    /// When the first request came, and the latch that it sets.
    first: Option<Instant>,
    requested: Arc<Latch>,
}

#[derive(Clone, Copy)]
pub(super) struct Signal(c_int);

/// A running `#[shajara::main]`.
pub(super) trait Listener: Send + Sync {
    /// Is called at the first request, unless that is claimed.
    fn cancel(&self, signal: Signal);

    /// Is called at the second request, just before the program ends. It must not wait for long.
    fn say_last_words(&self);
}

/// Keeps a listener informed until it is dropped.
pub(super) struct Listening(DefaultKey);

impl Listening {
    pub(super) fn start(listener: Arc<dyn Listener>) -> io::Result<Self> {
        let mut requests = REQUESTS.lock();
        requests.handlers.install()?;
        if requests.listeners.is_empty() {
            requests.forget_unclaimed();
        }
        Ok(Self(requests.listeners.insert(listener)))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let mut requests = REQUESTS.lock();
        let listener = requests.listeners.remove(self.0);
        if requests.listeners.is_empty() {
            requests.forget_unclaimed();
        }
        requests.remove_unneeded_handlers();
        drop((requests, listener));
    }
}

/// Takes over the first request until it is dropped.
pub(super) struct Claim(());

impl Claim {
    /// Also returns the latch that the first request sets.
    pub(super) fn new() -> (Self, Arc<Latch>) {
        let mut requests = REQUESTS.lock();
        requests.claims += 1;
        let (installed, requested) = (requests.handlers.install(), requests.requested.clone());
        drop(requests);
        if let Err(error) = installed {
            let error = io::Error::new(error.kind(), format!("cannot listen for signals: {error}"));
            report(ScopeError::of(Label::OUTSIDE, RawFailure::error(error)));
        }
        (Self(()), requested)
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
    /// Lets the next signal be a first request again.
    fn forget_unclaimed(&mut self) {
        if self.claims == 0 && self.first.take().is_some() {
            self.requested = Arc::default();
        }
    }

    /// A program that is draining keeps them, to tell a repeat from a second request.
    fn remove_unneeded_handlers(&mut self) {
        if self.listeners.is_empty() && self.claims == 0 && self.first.is_none() {
            self.handlers.remove();
        }
    }
}

fn receive(signal: Signal) {
    let mut requests = REQUESTS.lock();
    let is_shared = requests.handlers.is_shared(signal);
    // A program that handles SIGHUP itself reloads on it.
    if is_shared && signal.is_hangup() {
        return;
    }
    let listeners = Vec::from_iter(requests.listeners.values().cloned());
    let is_claimed = requests.claims > 0;
    match requests.first {
        Some(first) if first.elapsed() < REPEAT => {}
        Some(_) => {
            drop(requests);
            for listener in listeners {
                call_out(|| listener.say_last_words());
            }
            signal.die();
        }
        // It came just as the handlers were removed, or through another handler that calls ours.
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
        /// Leads to the thread, once that has started.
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
        /// If it fails, signals keep the actions that they had.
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
        pub(super) fn is_hangup(self) -> bool {
            self.0 == libc::SIGHUP
        }

        /// Ends the program so that its parent sees this signal as the cause.
        pub(crate) fn die(self) -> ! {
            die_of(self.0)
        }
    }
}

/// Elsewhere, signals are left to the system.
#[cfg(not(unix))]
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
        pub(super) fn is_hangup(self) -> bool {
            false
        }

        pub(crate) fn die(self) -> ! {
            std::process::exit(128 + self.0)
        }
    }
}
