//! What the tests share: an event log, a local that logs its drop, and a few small routines.

#[cfg(any(doctest, test))]
mod manual;
mod outcomes;
mod reports;
pub mod rerun;
mod routines;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use shajara::Instant;

pub use self::outcomes::{ending, messages};
pub use self::reports::Reports;
pub use self::rerun::alone;
pub use self::routines::{botch, crash, end_by, linger, refuse, reply};

/// An error with a message, which tests can compare.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub &'static str);

/// Gives `Err(Fault(why))`, without making the code after it unreachable.
pub fn fail(why: &'static str) -> Result<(), Fault> {
    Err(Fault(why))
}

/// That many milliseconds.
pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Events, in the order that they happened.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    /// Adds an event.
    pub fn push(&self, event: impl Into<String>) {
        self.0.lock().unwrap().push(event.into());
    }

    /// Gives the events so far, and forgets them.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Logs its name when it is dropped.
pub struct Local<'a>(pub &'a Log, pub &'static str);

impl Drop for Local<'_> {
    fn drop(&mut self) {
        self.0.push(self.1);
    }
}

/// Panics with its message when it is dropped.
#[derive(Clone, Debug)]
pub struct Bomb(pub &'static str);

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("{}", self.0);
    }
}

/// A log whose events start with their time: `10ms closed`.
#[derive(Clone)]
pub struct Timeline(Log, Instant);

impl Timeline {
    /// Counts time from `start`.
    pub fn new(start: Instant) -> Self {
        Self(Log::default(), start)
    }

    /// Adds an event.
    pub fn push(&self, now: Instant, event: impl std::fmt::Display) {
        let time = (now - self.1).as_millis();
        self.0.push(format!("{time}ms {event}"));
    }

    /// Gives the events so far, and forgets them.
    pub fn take(&self) -> Vec<String> {
        self.0.take()
    }
}
