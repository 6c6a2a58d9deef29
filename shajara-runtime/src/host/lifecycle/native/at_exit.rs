//! The end of the program, under any `main`: it cancels the launches that are left, and waits (rule 23).
//!
//! It then saves the recording that `SHAJARA_RECORD` asked for. Both are done in an `atexit` hook, so the
//! thread that runs it may already have destroyed its thread-locals.

use std::io::{Write, stderr};
use std::process;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Once, OnceLock};

use super::run_state::{Inside, RunState};
use super::{own_runtime, stall};
use crate::base::sync::Arc;
use crate::error::call_out;
use crate::host::executors::{self, StdinReads};
use crate::host::lifecycle::launched::Launched;
use crate::host::lifecycle::owner::{self, Ending, PROGRAM};
use crate::host::lifecycle::{current, recording};
use crate::kernel::{Phase, running};
use crate::sys::os;

/// The process that installed the hook. A forked child inherits the launches, but not their threads.
static PROCESS: OnceLock<u32> = OnceLock::new();
/// How many threads are in [`wait`].
static WAITING: AtomicUsize = AtomicUsize::new(0);
/// Whether the program is ending in a way that has already waited, or must not.
static IS_SETTLED: AtomicBool = AtomicBool::new(false);

/// Makes the hook wait for nothing from now on.
pub(crate) fn skip_wait() {
    IS_SETTLED.store(true, SeqCst);
}

#[inline]
pub(crate) fn install_hook() {
    static HOOKED: Once = Once::new();
    // shuttle's thread locals do not exist once its tests have ended.
    if cfg!(not(shajara_shuttle)) {
        HOOKED.call_once(|| {
            PROCESS.get_or_init(process::id);
            os::at_exit(on_exit);
        });
    }
}

extern "C" fn on_exit() {
    // Do not wait if code run by a tree called `exit`: a cleanup may be waiting for that very code.
    if !Inside::is_entered() && !running::is_in_tree() && !IS_SETTLED.load(SeqCst) {
        call_out(wait);
    }
    call_out(save_recording);
}

pub(crate) fn save_recording() {
    if PROCESS.get() == Some(&process::id()) {
        recording::save_at_exit();
    }
}

/// Whether the end of the program is waiting, so that background tasks belong on shajara's own runtime.
pub(super) fn is_waiting() -> bool {
    WAITING.load(SeqCst) > 0
}

/// Cancels every launch, and blocks until they have cleaned up and their writes have finished.
pub(crate) fn wait() {
    if PROCESS.get() != Some(&process::id()) {
        return;
    }
    WAITING.fetch_add(1, SeqCst);
    executors::paused::crash_all();
    let (runs, inside) = (RunState::all(), current::enclosing());
    let owners = || (runs.iter().map(|run| &run.launches)).chain([&*PROGRAM]);
    let mut launches = Vec::from_iter(owners().flat_map(|owner| owner.list()));
    move_tasks(launches.clone());
    launches.extend(inside.iter().flat_map(|it| it.nested_launches()));
    launches.retain(|launched| !contains(&inside, launched));

    let (ending, mut stalled) = (Ending::begin(&launches), Vec::new());
    loop {
        let newly_stalled = stall::wait(&ending.launches, |it| !contains(&stalled, it));
        stalled.extend(newly_stalled);
        if !ending.release_daemon() {
            break;
        }
    }
    for owner in owners() {
        owner.report_untaken();
    }
    if stalled.is_empty() {
        own_runtime::finish_blocking_work(StdinReads::End);
    } else {
        let text = "shajara: the program ends before this cleanup, which has stalled:";
        // If standard error is closed, there is nowhere to say this.
        let _ = writeln!(
            stderr(),
            "{text}\n{}",
            owner::snapshot(stalled, Phase::Closed)
        );
    }
    WAITING.fetch_sub(1, SeqCst);
}

/// Moves the background tasks of `launches`, and of those inside them, to shajara's own runtime.
fn move_tasks(mut launches: Vec<Arc<Launched>>) {
    while let Some(launched) = launches.pop() {
        launched.move_task();
        launches.extend(launched.nested_launches());
    }
}

fn contains(launches: &[Arc<Launched>], launched: &Arc<Launched>) -> bool {
    launches.iter().any(|it| Arc::ptr_eq(it, launched))
}
