//! The end of the program, under any `main`: it cancels the launches that are left, and waits (rule 23).
//!
//! It then saves the recording that `SHAJARA_RECORD` asked for. Both are done in an `atexit` hook, so the
//! thread that runs it may already have destroyed its thread-locals.

use std::io::{Write, stderr};
use std::process;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Once, OnceLock};

use super::ambient::Ambient;
use super::background::EXIT_WAITS;
use super::home::stall;
use super::own_runtime;
use super::run_state::{Inside, RunState};
use crate::base::sync::Arc;
use crate::error::call_out;
use crate::host::executors::{self, StdinReads};
use crate::host::lifecycle::current;
use crate::host::lifecycle::owner::{self, Ending, OwnedLaunch, PROGRAM};
use crate::kernel::running;
use crate::shared::Phase;
use crate::sys::os;

/// The process that installed the hook. A forked child inherits the launches, but not their threads.
static PROCESS: OnceLock<u32> = OnceLock::new();
/// Saves the recording, once there is one.
static SAVE_RECORDING: OnceLock<fn()> = OnceLock::new();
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

/// Has the end of the program call `save`, after its wait.
pub(crate) fn save_recording_with(save: fn()) {
    SAVE_RECORDING.get_or_init(|| save);
    install_hook();
}

pub(crate) fn save_recording() {
    if PROCESS.get() == Some(&process::id())
        && let Some(save) = SAVE_RECORDING.get()
    {
        save();
    }
}

/// Cancels every launch, and blocks until they have cleaned up and their writes have finished.
pub(crate) fn wait() {
    if PROCESS.get() != Some(&process::id()) {
        return;
    }
    EXIT_WAITS.fetch_add(1, SeqCst);
    executors::paused::crash_all();
    let runs = RunState::all();
    let inside = current::enclosing(Ambient::launch_around_run());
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
    EXIT_WAITS.fetch_sub(1, SeqCst);
}

/// Moves the background tasks of `launches`, and of those inside them, to shajara's own runtime.
fn move_tasks(mut launches: Vec<Arc<dyn OwnedLaunch>>) {
    while let Some(launched) = launches.pop() {
        launched.clone().move_task();
        launches.extend(launched.nested_launches());
    }
}

fn contains(launches: &[Arc<dyn OwnedLaunch>], launched: &Arc<dyn OwnedLaunch>) -> bool {
    launches.iter().any(|it| Arc::ptr_eq(it, launched))
}
