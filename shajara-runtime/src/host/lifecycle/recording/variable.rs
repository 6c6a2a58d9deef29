//! Starts and saves the recording that `SHAJARA_RECORD` asks for.

use std::io::{Write, stderr};
use std::sync::{Mutex, Once, PoisonError};

use super::{DEFAULT_BYTES, Destination, Recorder};
use crate::base::sync::Arc;
use crate::host::lifecycle::platform::at_exit;
use crate::observe::ProgramEnd;

static VARIABLE_READ: Once = Once::new();
/// The recording that `SHAJARA_RECORD` asked for, until it is saved.
static UNSAVED: Mutex<Option<(Destination, Arc<Recorder>)>> = Mutex::new(None);

/// Starts the recording that `SHAJARA_RECORD` asks for, if it does, for a caller that has read it.
pub(crate) fn start_for(destination: Option<Destination>) {
    VARIABLE_READ.call_once(|| ());
    if let Some(destination) = destination {
        record_to(destination);
    }
}

/// Acts on `SHAJARA_RECORD`, unless that has been done.
#[inline]
pub(super) fn read_variable() {
    VARIABLE_READ.call_once(|| match Destination::from_env(None) {
        Ok(None) => {}
        Ok(Some(destination)) => record_to(destination),
        Err(error) => _ = writeln!(stderr(), "shajara: {error}"),
    });
}

fn record_to(destination: Destination) {
    let unsaved = Some((destination, Recorder::start(DEFAULT_BYTES)));
    *UNSAVED.lock().unwrap_or_else(PoisonError::into_inner) = unsaved;
    at_exit::save_recording_with(save_at_exit);
}

/// Saves the recording that `SHAJARA_RECORD` asked for, unless that has been done, and returns what to tell
/// the user.
pub(crate) fn save(end: ProgramEnd) -> Option<Result<String, String>> {
    // Hold the lock while saving, so that another thread cannot exit on a half-written file.
    let mut unsaved = UNSAVED.lock().unwrap_or_else(PoisonError::into_inner);
    let (destination, recorder) = unsaved.take()?;
    Some(match destination.save(&recorder, end) {
        Ok(path) => Ok(format!("Recorded to {}", path.display())),
        Err(error) => Err(error.to_string()),
    })
}

/// Like [`save`], for a program whose exit status is decided.
fn save_at_exit() {
    // If standard error is closed, there is nowhere to say what happened.
    let _ = match save(ProgramEnd::Orderly) {
        Some(Ok(note)) => writeln!(stderr(), "{note}"),
        Some(Err(error)) => writeln!(stderr(), "shajara: {error}"),
        None => Ok(()),
    };
}
