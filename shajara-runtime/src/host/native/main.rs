//! `#[shajara::main]`: a `run` that listens for signals, and turns its result into an exit status.

use std::io::{Write, stderr, stdout};
use std::process::{ExitCode, Termination};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use super::exit;
use super::signals::{Listener, Listening, Signal};
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::error::note_panic_locations;
use crate::host::recording::{self, Destination, Recorder};
use crate::host::root::RootOutput;
use crate::host::runtime::Runtime;
use crate::kernel::{PartialSnapshot, Routine, TreeHandle};
use crate::sys::Instant;

/// How long a second signal waits for a snapshot of the tree, and then again for standard error.
const REPORT_LIMIT: Duration = Duration::from_millis(250);

/// Runs the routine of `fn main`, listening for signals, and returns the program's exit status.
///
/// If a signal cancelled the routine and nothing failed, the program dies of that signal instead.
pub fn main<R>(threads: Option<usize>, routine: R) -> ExitCode
where
    R: Routine<Output: RootOutput<Value: Termination>>,
{
    let destination = match Destination::from_env(None) {
        Ok(destination) => destination,
        Err(error) => return fail(format_args!("{error}")),
    };
    if threads == Some(0) {
        return fail(format_args!(
            "`threads` of `#[shajara::main]` must be at least 1"
        ));
    }
    note_panic_locations();
    let mut run = Runtime::new().prepare();
    (run.threads, run.expects_subscriber) = (threads, true);
    let recording = recording::start_for(destination);
    let program = Arc::new(Program {
        tree: run.handle.clone(),
        canceled_by: OnceLock::new(),
        has_converged: run.has_converged.clone(),
        unsaved: Mutex::new(recording),
    });
    let _listening = match Listening::start(program.clone()) {
        Ok(listening) => listening,
        Err(error) => return fail(format_args!("cannot listen for signals: {error}")),
    };
    let status = match (run.run(routine), program.canceled_by.get()) {
        (Err(error), _) if error.has_failures() => Ok(fail(format_args!("{error:?}"))),
        (_, Some(signal)) => Err(signal),
        (Err(error), None) => Ok(fail(format_args!("{error:?}"))),
        (Ok(value), None) => Ok(value.report()),
    };
    match program.save(false) {
        Some(Ok(note)) => print_line(format_args!("{note}")),
        Some(Err(error)) => return fail(format_args!("{error}")),
        None => {}
    }
    status.unwrap_or_else(|signal| {
        // Dying of a signal skips what a return from `main` does.
        exit::wait();
        let _ = stdout().flush();
        signal.die()
    })
}

/// What `main` shares with the thread that receives signals.
struct Program {
    tree: Arc<TreeHandle>,
    canceled_by: OnceLock<Signal>,
    has_converged: Arc<AtomicBool>,
    /// The recording that `SHAJARA_RECORD` asked for, until one of the two threads saves it.
    unsaved: Mutex<Option<(Destination, Arc<Recorder>)>>,
}

impl Program {
    /// Saves the recording, if there is one, and returns what to tell the user.
    fn save(&self, was_stopped: bool) -> Option<Result<String, String>> {
        // Hold the lock while saving, so that the other thread cannot exit on a half-written file.
        let mut unsaved = self.unsaved.lock();
        let (destination, recorder) = unsaved.take()?;
        Some(match destination.save(&recorder, was_stopped) {
            Ok(path) => Ok(format!("Recorded to {}", path.display())),
            Err(error) => Err(error.to_string()),
        })
    }
}

impl Listener for Program {
    fn cancel(&self, signal: Signal) {
        self.canceled_by.get_or_init(|| signal);
        self.tree.cancel_root();
    }

    fn report_forced_exit(&self) {
        let deadline = Instant::now() + REPORT_LIMIT;
        let partial = self.tree.request_snapshot(deadline, || None);
        let state = match partial.map(PartialSnapshot::complete) {
            Some(snapshot) => format!("with this still open:\n{snapshot}"),
            None if self.has_converged.load(Acquire) => {
                "during the cleanup of a dropped launch, or a last write.".to_owned()
            }
            None => "while a process blocks the main thread.".to_owned(),
        };
        let saved = self.save(true);
        // Standard error may be locked, or a full pipe, so write from a thread that can be
        // abandoned.
        let (done, printed) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || {
            print_line(format_args!("Stopped by a second signal, {state}"));
            match saved {
                Some(Ok(note)) => print_line(format_args!("{note}")),
                Some(Err(error)) => print_line(format_args!("Error: {error}")),
                None => {}
            }
            drop(done);
        });
        let _ = printed.recv_timeout(REPORT_LIMIT);
    }
}

fn fail(report: std::fmt::Arguments<'_>) -> ExitCode {
    print_line(format_args!("Error: {report}"));
    ExitCode::FAILURE
}

fn print_line(text: std::fmt::Arguments<'_>) {
    // If standard error is closed, the exit status still reports the failure.
    let _ = writeln!(stderr(), "{text}");
}
