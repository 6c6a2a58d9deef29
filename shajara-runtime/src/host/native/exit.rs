//! Makes the end of the program wait for background cleanup, under any `main` (rule 23).
//!
//! The wait is an `atexit` hook, so the thread that runs it has already destroyed its
//! thread-locals. The hook gives up only when the wait could otherwise never end.

use std::io::{Write, stderr};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use slotmap::{DefaultKey, SlotMap};

#[cfg(feature = "tokio")]
use super::last_runtime::LastRuntime;
use super::run_state::Inside;
use super::{home, stranded};
use crate::base::sharded::Sharded;
use crate::error::call_out;
use crate::kernel::{os, running};
use crate::sys::syscalls::ThreadState;
use crate::sys::{Instant, syscalls};

/// How long to wait for a cleanup whose last tokio runtime is not being driven. The cleanup may be
/// waiting for a socket or a timer of that runtime, which will then never be ready. The same limit
/// applies to the cleanup of another thread's local launch.
const UNDRIVEN_LIMIT: Duration = Duration::from_secs(10);
const MAX_SLEEP: Duration = Duration::from_millis(20);

type Shard = Mutex<SlotMap<DefaultKey, Cleanup>>;

static UNFINISHED: LazyLock<Sharded<Shard>> = LazyLock::new(|| Sharded::new(|_| Mutex::default()));

/// A background cleanup that the end of the program waits for.
#[derive(Clone)]
pub(super) struct Cleanup {
    /// Whether only one thread can run it, which may never get to it.
    pub(super) is_local: bool,
    #[cfg(feature = "tokio")]
    pub(super) last_runtime: Option<std::sync::Arc<LastRuntime>>,
}

fn lock(shard: &Shard) -> MutexGuard<'_, SlotMap<DefaultKey, Cleanup>> {
    shard.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the unfinished cleanups. All shards are locked at once, since a cleanup that ends may have
/// started another on any.
fn unfinished() -> Vec<Cleanup> {
    let shards = Vec::from_iter(UNFINISHED.iter().map(lock));
    shards.iter().flat_map(|it| it.values()).cloned().collect()
}

/// Delays the end of the program until this guard is dropped.
pub(super) struct Registered(&'static Shard, DefaultKey);

pub(super) fn register(cleanup: Cleanup) -> Registered {
    // shuttle's thread locals do not exist once its tests have ended.
    if cfg!(not(shajara_shuttle)) {
        static HOOKED: std::sync::Once = std::sync::Once::new();
        HOOKED.call_once(|| os::at_exit(on_exit));
    }
    let shard = UNFINISHED.local();
    Registered(shard, lock(shard).insert(cleanup))
}

impl Drop for Registered {
    fn drop(&mut self) {
        // The binding makes the entry drop after the lock is released.
        let _cleanup = lock(self.0).remove(self.1);
    }
}

extern "C" fn on_exit() {
    // Do not wait if code run by a tree called `exit`: a cleanup may be waiting for that very code.
    if !Inside::is_entered() && !running::is_in_tree() {
        call_out(wait);
    }
}

/// Blocks until every background cleanup has ended, and its pending writes have finished.
pub(super) fn wait() {
    let start = Instant::now();
    while !unfinished().is_empty() {
        #[cfg(feature = "tokio")]
        {
            // The exiting thread may be the one that drives a cleanup's last tokio runtime.
            let shared = unfinished().into_iter().filter(|it| !it.is_local);
            let runtimes = Vec::from_iter(shared.map(|it| it.last_runtime));
            runtimes.iter().flatten().for_each(|last| last.leave());
            let is_undriven =
                |last: &Option<_>| last.as_ref().is_some_and(LastRuntime::is_undriven);
            let all_undriven = !runtimes.is_empty() && runtimes.iter().all(is_undriven);
            if all_undriven && start.elapsed() > UNDRIVEN_LIMIT {
                give_up("nothing drives the tokio runtime that it was polled in");
                break;
            }
        }
        if stranded::run_one() || home::run_queued() && start.elapsed() < UNDRIVEN_LIMIT {
            continue;
        }
        let are_local = |left: Vec<Cleanup>| !left.is_empty() && left.iter().all(|it| it.is_local);
        if start.elapsed() > UNDRIVEN_LIMIT && are_local(unfinished()) {
            give_up("it is local to a thread that has not finished it");
            break;
        }
        if syscalls::threads().any(|thread| syscalls::state_of(&thread) == ThreadState::Paused) {
            give_up("`exit` was called again");
            break;
        }
        thread::sleep((start.elapsed() / 8).min(MAX_SLEEP));
    }
    #[cfg(feature = "tokio")]
    super::tokio_runtime::finish_library_writes();
}

fn give_up(why: &str) {
    let text = "shajara: the program ends before the cleanup of a dropped launch";
    // If standard error is closed, there is nowhere to report that.
    let _ = writeln!(stderr(), "{text}: {why}");
}
