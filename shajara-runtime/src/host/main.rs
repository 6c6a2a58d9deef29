//! `#[shajara::main]`.

use std::io::{Write, stderr};
use std::process::{self, ExitCode, Termination};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::run::{Run, Tape};
use super::{RootOutput, Runtime, hosted, signals};
use crate::record::Destination;
use crate::schedule::Message;
use crate::sync::{Arc, Mutex};
use crate::{Routine, Snapshot};

/// How long a second signal waits for the tree to describe itself.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// Runs the routine of `fn main`, with signals, and gives the program's status.
pub fn main<R>(routine: R) -> ExitCode
where
    R: Routine<Output: RootOutput<Value: Termination>>,
{
    let destination = match Destination::from_env(None) {
        Ok(destination) => destination,
        Err(error) => return fail(format_args!("{error}")),
    };
    let run = Runtime::new().prepare(destination.is_some(), None);
    #[cfg(feature = "tracing")]
    run.expect_subscriber();
    let unsaved = Arc::new(Unsaved(Mutex::new(destination.zip(run.tape()))));
    let signalled = match handle_signals(&run, unsaved.clone()) {
        Ok(signalled) => signalled,
        Err(error) => return fail(format_args!("cannot listen for signals: {error}")),
    };
    let status = match (run.run(routine), signalled.get()) {
        (Err(error), _) if error.has_failures() => fail(format_args!("{error:?}")),
        (_, Some(&status)) => ExitCode::from(status),
        (Err(error), None) => fail(format_args!("{error:?}")),
        (Ok(value), None) => value.report(),
    };
    unsaved.save().err().unwrap_or(status)
}

/// The recording that `SHAJARA_RECORD` asked for, until the run's end or a second signal saves it.
struct Unsaved(Mutex<Option<(Destination, Tape)>>);

impl Unsaved {
    fn save(&self) -> Result<(), ExitCode> {
        // It stays locked, so that the other thread cannot end the program on half a file.
        let mut unsaved = self.0.lock();
        if let Some((destination, tape)) = unsaved.take() {
            let saved = destination.save(&tape.recording());
            let path = saved.map_err(|error| fail(format_args!("{error}")))?;
            say(format_args!("Recorded to {}", path.display()));
        }
        Ok(())
    }
}

/// Gives the place where a signal that cancels the root leaves its exit status.
fn handle_signals(run: &Run, unsaved: Arc<Unsaved>) -> std::io::Result<Arc<OnceLock<u8>>> {
    let signalled = Arc::new(OnceLock::new());
    let (inbox, first) = (run.inbox(), signalled.clone());
    let cancel = move |status| {
        first.get_or_init(|| status);
        inbox.post(Message::CancelRoot);
    };
    let inbox = run.inbox();
    let quit = move |status: u8| {
        match hosted::ask(&inbox, Instant::now() + LAST_WORDS, || None).map(Snapshot::complete) {
            Some(snapshot) => say(format_args!(
                "Stopped by a second signal, with this still open:\n{snapshot}"
            )),
            None => say(format_args!(
                "Stopped by a second signal, while a process blocks the main thread."
            )),
        }
        let _ = unsaved.save();
        process::exit(status.into());
    };
    signals::listen(cancel, quit).map(|()| signalled)
}

fn fail(report: std::fmt::Arguments<'_>) -> ExitCode {
    say(format_args!("Error: {report}"));
    ExitCode::FAILURE
}

fn say(text: std::fmt::Arguments<'_>) {
    // With standard error closed, the status still tells.
    let _ = writeln!(stderr(), "{text}");
}
