//! Attempts to reach undefined behaviour from safe code (rule 26). Those that must not compile are
//! in `ui-tests/fail`.
//!
//! Most lend a [`Treasure`] and then try to have it freed early. The order of events shows that it
//! was not, and `.ci/memcheck` sees any read that came too late. Only those in `leaks` leak on
//! purpose.

mod forced;
mod leaks;
mod panics;
mod reentry;

use std::sync::Arc;
use std::task::{Wake, Waker};

use shajara::prelude::*;
use shajara::{RootOutput, Runtime};
use shajara_tests::Log;

/// Memory on the heap, which logs each use and its end.
struct Treasure<'a>(&'a Log, String);

impl<'a> Treasure<'a> {
    fn new(log: &'a Log, name: &str) -> Self {
        Self(log, name.to_owned())
    }

    fn read(&self) {
        self.0.push(format!("read {}", self.1));
    }
}

impl Drop for Treasure<'_> {
    fn drop(&mut self) {
        self.0.push(format!("free {}", self.1));
    }
}

/// Runs its closure when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// A waker that runs a closure.
fn waker(wake: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Calls<F>(F);

    impl<F: Fn()> Wake for Calls<F> {
        fn wake(self: Arc<Self>) {
            (self.0)();
        }
    }

    Waker::from(Arc::new(Calls(wake)))
}

fn run<O: RootOutput>(routine: impl Routine<Output = O>) -> Result<O::Value, ScopeError> {
    Runtime::new().virtual_clock().run(routine)
}

/// The first line of each failure.
fn messages(error: &ScopeError) -> Vec<String> {
    let failures = error.failures().iter();
    failures
        .map(|failure| failure.error().to_string())
        .collect()
}

/// Reads the treasure in cleanup that waits, after a wait that only a cancellation cuts short.
#[routine]
fn read_at_the_last(treasure: &Treasure<'_>) {
    defer!({
        sleep!(1ms);
        treasure.read();
    });
    sleep!(1min);
}
