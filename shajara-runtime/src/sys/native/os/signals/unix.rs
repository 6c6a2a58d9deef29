//! SIGINT, SIGTERM and SIGHUP. Their handlers wake a thread of shajara's own through a socket.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::{process, thread};

use super::Signal;
use super::catcher::{Catcher, die_of};

pub(crate) struct Handlers {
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
    pub(crate) fn install(&mut self, after_signal: fn()) -> io::Result<()> {
        let output = match self.output {
            Some((output, reader)) if reader == process::id() => output,
            _ => {
                self.output
                    .insert((start_thread(after_signal)?, process::id()))
                    .0
            }
        };
        for catcher in &mut self.catchers {
            catcher.install(output.as_fd());
        }
        Ok(())
    }

    pub(crate) fn remove(&mut self) {
        self.catchers.iter_mut().for_each(Catcher::remove);
    }

    /// Whether the program also has a handler of its own for `signal`.
    pub(crate) fn is_shared(&self, signal: Signal) -> bool {
        (self.catchers.iter()).any(|own| own.signal() == signal.0 && own.is_shared())
    }
}

fn start_thread(after_signal: fn()) -> io::Result<&'static UnixStream> {
    let (output, mut input) = UnixStream::pair()?;
    output.set_nonblocking(true)?;
    let thread = thread::Builder::new().name("shajara-signals".into());
    thread.spawn(move || {
        while input.read_exact(&mut [0]).is_ok() {
            after_signal();
        }
    })?;
    Ok(Box::leak(Box::new(output)))
}

impl Signal {
    pub(crate) const CTRL_C: Self = Self(libc::SIGINT);
    pub(crate) const HANGUP: Option<Self> = Some(Self(libc::SIGHUP));
    pub(crate) const ALL: &[Self] = &[Self::CTRL_C, Self(libc::SIGTERM), Self(libc::SIGHUP)];

    /// Ends the program so that its parent sees this signal as the cause.
    pub(crate) fn die(self) -> ! {
        die_of(self.0)
    }
}

/// Runs, on this thread, the handler of a request to stop that no thread has yet been scheduled to take.
pub(crate) fn deliver_pending() {
    // SAFETY: the calls use only these two sets, and leave the thread's mask as it was. Unblocking a
    // pending signal delivers it before the call returns.
    unsafe {
        let (mut requests, mut previous) = std::mem::zeroed();
        libc::sigemptyset(&mut requests);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::sigaddset(&mut requests, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &requests, &mut previous);
        libc::pthread_sigmask(libc::SIG_SETMASK, &previous, std::ptr::null_mut());
    }
}
