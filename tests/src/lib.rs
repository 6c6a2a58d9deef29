//! What the tests share: an event log, a local that logs its drop, and a few small routines.

pub mod rerun;

use std::sync::{Arc, Mutex};
use std::time::Duration;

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
