//! Makes the end of the program wait for background cleanup, under any `main` (rule 23).
//!
//! The wait is a hook of the C library's `exit`, so the thread that runs it has already lost its
//! thread locals. It gives up only where it could otherwise never end.

use std::io::{Write, stderr};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use slotmap::{DefaultKey, SlotMap};

use super::cleanups::Inside;
#[cfg(feature = "tokio")]
use super::last_runtime::LastRuntime;
use super::stranded;
use crate::error::call_out;
use crate::kernel::{os, running};
use crate::sys::syscalls::ThreadState;
use crate::sys::{Instant, syscalls};

/// How long to wait for a cleanup whose runtime nobody drives. It may be waiting for a socket or a
/// timer of that runtime, which will then never be ready.
#[cfg(feature = "tokio")]
const UNDRIVEN_LIMIT: Duration = Duration::from_secs(10);
const LONGEST_NAP: Duration = Duration::from_millis(20);

static UNFINISHED: LazyLock<Mutex<SlotMap<DefaultKey, Cleanup>>> = LazyLock::new(Mutex::default);

struct Cleanup {
    #[cfg(feature = "tokio")]
    last_runtime: Option<std::sync::Arc<LastRuntime>>,
    /// A task that was given to the home when the wait began, to see whether anyone drives it.
    #[cfg(feature = "tokio")]
    probe: Option<tokio::task::JoinHandle<()>>,
}

fn unfinished() -> MutexGuard<'static, SlotMap<DefaultKey, Cleanup>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Holds up the end of the program until it is dropped.
pub(super) struct Registered(DefaultKey);

pub(super) fn register(
    #[cfg(feature = "tokio")] last_runtime: Option<std::sync::Arc<LastRuntime>>,
) -> Registered {
    // shuttle's thread locals do not exist once its tests have ended.
    if cfg!(not(shajara_shuttle)) {
        static HOOKED: std::sync::Once = std::sync::Once::new();
        HOOKED.call_once(|| os::at_exit(on_exit));
    }
    Registered(unfinished().insert(Cleanup {
        #[cfg(feature = "tokio")]
        last_runtime,
        #[cfg(feature = "tokio")]
        probe: None,
    }))
}

impl Drop for Registered {
    fn drop(&mut self) {
        // The entry is dropped after the lock is.
        let _cleanup = unfinished().remove(self.0);
    }
}

extern "C" fn on_exit() {
    // Code that a tree runs has asked to exit now, and a cleanup may be waiting for that very code.
    if !Inside::is_entered() && !running::is_in_tree() {
        call_out(wait);
    }
}

/// Blocks until every background cleanup has ended, and what it wrote has reached its file.
pub(super) fn wait() {
    let start = Instant::now();
    while !unfinished().is_empty() {
        #[cfg(feature = "tokio")]
        {
            leave_runtimes();
            if start.elapsed() > UNDRIVEN_LIMIT && are_all_undriven() {
                give_up("nothing drives the tokio runtime that it was polled in");
                break;
            }
        }
        if stranded::run_one() {
            continue;
        }
        if syscalls::threads().any(|thread| syscalls::state_of(&thread) == ThreadState::Paused) {
            give_up("`exit` was called again");
            break;
        }
        thread::sleep((start.elapsed() / 8).min(LONGEST_NAP));
    }
    #[cfg(feature = "tokio")]
    super::tokio_runtime::finish_library_writes();
}

/// Moves each cleanup to the library's thread. The exiting thread may be the one its home needs.
#[cfg(feature = "tokio")]
fn leave_runtimes() {
    let unprobed = |(key, cleanup): (_, &Cleanup)| match cleanup.probe {
        None => Some((key, cleanup.last_runtime.clone()?)),
        Some(_) => None,
    };
    let runtimes = Vec::from_iter(unfinished().iter().filter_map(unprobed));
    for (key, last_runtime) in runtimes {
        last_runtime.leave();
        let probe = last_runtime.runtime.spawn(async {});
        if let Some(cleanup) = unfinished().get_mut(key) {
            cleanup.probe = Some(probe);
        }
    }
}

#[cfg(feature = "tokio")]
fn are_all_undriven() -> bool {
    let is_undriven = |cleanup: &Cleanup| cleanup.probe.as_ref().is_some_and(|p| !p.is_finished());
    let unfinished = unfinished();
    !unfinished.is_empty() && unfinished.values().all(is_undriven)
}

fn give_up(why: &str) {
    let text = "shajara: the program ends before the cleanup of a dropped launch";
    // With standard error closed, there is nowhere left to say so.
    let _ = writeln!(stderr(), "{text}: {why}");
}
