//! `#[shajara::main]`.

use std::io::{Write, stderr, stdout};
use std::process::{ExitCode, Termination};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use super::exit;
use super::recording::{Destination, Recorder};
use super::root::RootOutput;
use super::run::Runtime;
use super::signals::{Listener, Listening, Signal};
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::kernel::{PartialSnapshot, Routine, TreeHandle};
use crate::sys::Instant;

/// How long a second request waits for the tree to describe itself, and then for standard error.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// Runs the routine of `fn main`, with signals, and gives the program's status.
///
/// If a signal cancelled it and nothing failed, the program dies of that signal instead.
pub fn main<R>(routine: R) -> ExitCode
where
    R: Routine<Output: RootOutput<Value: Termination>>,
{
    let destination = match Destination::from_env(None) {
        Ok(destination) => destination,
        Err(error) => return fail(format_args!("{error}")),
    };
    let mut run = Runtime::new().prepare();
    run.expects_subscriber = true;
    let recording = destination.and_then(|destination| Some((destination, run.record()?)));
    let program = Arc::new(Program {
        tree: run.options.handle.clone(),
        canceled_by: OnceLock::new(),
        has_ended: AtomicBool::new(false),
        unsaved: Mutex::new(recording),
    });
    let _listening = match Listening::start(program.clone()) {
        Ok(listening) => listening,
        Err(error) => return fail(format_args!("cannot listen for signals: {error}")),
    };
    let outcome = run.run_then(routine, &|| program.has_ended.store(true, Release));
    let status = match (outcome, program.canceled_by.get()) {
        (Err(error), _) if error.has_failures() => Some(fail(format_args!("{error:?}"))),
        (_, Some(_)) => None,
        (Err(error), None) => Some(fail(format_args!("{error:?}"))),
        (Ok(value), None) => Some(value.report()),
    };
    match program.save() {
        Some(Ok(note)) => say(format_args!("{note}")),
        Some(Err(error)) => return fail(format_args!("{error}")),
        None => {}
    }
    status.unwrap_or_else(|| {
        // Dying of a signal skips what a return from `main` does.
        exit::wait();
        let _ = stdout().flush();
        let signal = program.canceled_by.get().expect("it was there above");
        signal.die()
    })
}

/// What `main` shares with the thread that hears signals.
struct Program {
    tree: Arc<TreeHandle>,
    canceled_by: OnceLock<Signal>,
    /// Whether the tree has converged.
    has_ended: AtomicBool,
    /// The recording that `SHAJARA_RECORD` asked for, until one of the two threads saves it.
    unsaved: Mutex<Option<(Destination, Arc<Recorder>)>>,
}

impl Program {
    /// Saves the recording, if there is one, and returns what to tell the user.
    fn save(&self) -> Option<Result<String, String>> {
        // It stays locked, so that the other thread cannot end the program on half a file.
        let mut unsaved = self.unsaved.lock();
        let (destination, recorder) = unsaved.take()?;
        Some(match destination.save(&recorder) {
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

    fn say_last_words(&self) {
        let partial = self
            .tree
            .request_snapshot(Instant::now() + LAST_WORDS, || None);
        let state = match partial.map(PartialSnapshot::complete) {
            Some(snapshot) => format!("with this still open:\n{snapshot}"),
            None if self.has_ended.load(Acquire) => {
                "during the cleanup of a dropped launch, or a last write.".to_owned()
            }
            None => "while a process blocks the main thread.".to_owned(),
        };
        let saved = self.save();
        // Standard error may be locked, or a full pipe, so another thread risks the write.
        let (done, said) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || {
            say(format_args!("Stopped by a second signal, {state}"));
            match saved {
                Some(Ok(note)) => say(format_args!("{note}")),
                Some(Err(error)) => say(format_args!("Error: {error}")),
                None => {}
            }
            drop(done);
        });
        let _ = said.recv_timeout(LAST_WORDS);
    }
}

fn fail(report: std::fmt::Arguments<'_>) -> ExitCode {
    say(format_args!("Error: {report}"));
    ExitCode::FAILURE
}

fn say(text: std::fmt::Arguments<'_>) {
    // With standard error closed, the status still tells.
    let _ = writeln!(stderr(), "{text}");
}
