//! Gives each new tree its place in a recording, and turns the program's recording on and off.
//!
//! Without the feature `record` the recorder's types are uninhabited, and setting `SHAJARA_RECORD` is
//! an error.

use std::io::{Write, stderr};
use std::sync::{Mutex, Once, PoisonError};

use super::platform::exit;
use crate::base::sync::Arc;
use crate::kernel::{ArmMode, LaunchOwner, Placement, TreeOptions, running};
#[cfg(feature = "record")]
use crate::observe::record::{DEFAULT_BYTES, Recording, branch_of, is_closed, journal_of_program};
#[cfg(feature = "record")]
pub(super) use crate::observe::record::{Destination, Recorder};

#[cfg(not(feature = "record"))]
use self::absent::{DEFAULT_BYTES, branch_of, is_closed, journal_of_program};
#[cfg(not(feature = "record"))]
pub(super) use self::absent::{Destination, Recorder};

/// Starts to record the whole program, in about `bytes` of memory. [`recording`] gives what has been kept.
///
/// It covers every launch and `run` that starts from now on, on any thread and under any
/// [`Scope`](crate::Scope). Inside a routine, it also covers the rest of that routine's own tree. If the
/// program is being recorded already, that goes on with the size that it has.
///
/// A small request takes about 1 KiB. A full recording forgets what went well first, and keeps what is
/// open, what failed and what was slowest.
///
/// ```
/// use shajara::prelude::*;
///
/// shajara::start_recording(32 << 20);
/// futures_lite::future::block_on(shajara::launch(work!("request", || ()))).unwrap();
/// assert_eq!(shajara::recording().tree().to_string(), "request scope");
/// ```
#[cfg(feature = "record")]
pub fn start_recording(bytes: usize) {
    read_variable();
    let recorder = Recorder::start(bytes);
    if running::is_process() && running::journal().is_none_or(|(journal, _)| is_closed(&*journal)) {
        let placement = Placement {
            is_virtual: running::clock().is_virtual(),
            ..Placement::default()
        };
        if let Some(journal) = recorder.journal(placement) {
            running::adopt_journal(journal);
        }
    }
}

/// Ends what [`start_recording`] began, and frees its memory.
///
/// ```
/// shajara::start_recording(1 << 20);
/// shajara::run(shajara::work!(|| ())).unwrap();
/// shajara::stop_recording();
/// assert_eq!(shajara::recording().tree().to_string(), "");
/// ```
#[cfg(feature = "record")]
pub fn stop_recording() {
    Recorder::stop();
}

/// Returns a copy of the program's recording so far, which is empty unless [`start_recording`] or
/// `SHAJARA_RECORD` has turned it on. The program goes on meanwhile.
///
/// This takes time and memory in proportion to the recording's size, so a busy server should call it
/// under `blocking!`.
///
/// ```
/// async fn debug_page() -> String {
///     shajara::recording().html()
/// }
///
/// assert!(futures_lite::future::block_on(debug_page()).starts_with("<!doctype html>"));
/// ```
#[cfg(feature = "record")]
pub fn recording() -> Recording {
    Recorder::of_program().map_or_else(Recording::empty, |recorder| recorder.recording())
}

/// Gives a new tree a journal: a branch of the one that it inherits, or else one in the program's
/// recording. `owner` is the `Scope` to show it under.
#[inline]
pub(super) fn place(
    options: &mut TreeOptions,
    owner: Option<LaunchOwner>,
    item: Option<(usize, ArmMode)>,
) {
    let is_virtual = options.clock.is_virtual();
    let placement = Placement {
        is_virtual,
        owner,
        item,
    };
    let journal = match options.take_journal().filter(|it| !is_closed(&**it)) {
        Some(inherited) => branch_of(inherited, placement),
        None => {
            read_variable();
            journal_of_program(placement)
        }
    };
    if let Some(journal) = journal {
        options.observers.push(journal);
    }
}

/// Whether the program is being recorded.
#[inline]
pub(super) fn is_on() -> bool {
    read_variable();
    Recorder::is_on()
}

static VARIABLE_READ: Once = Once::new();
/// The recording that `SHAJARA_RECORD` asked for, until it is saved.
static UNSAVED: Mutex<Option<(Destination, Arc<Recorder>)>> = Mutex::new(None);

/// Starts the recording that `SHAJARA_RECORD` asks for, if it does, for a caller that has read it.
pub(super) fn start_for(destination: Option<Destination>) {
    VARIABLE_READ.call_once(|| ());
    if let Some(destination) = destination {
        record_to(destination);
    }
}

/// Acts on `SHAJARA_RECORD`, unless that has been done.
#[inline]
fn read_variable() {
    VARIABLE_READ.call_once(|| match Destination::from_env(None) {
        Ok(None) => {}
        Ok(Some(destination)) => record_to(destination),
        Err(error) => _ = writeln!(stderr(), "shajara: {error}"),
    });
}

fn record_to(destination: Destination) {
    let unsaved = Some((destination, Recorder::start(DEFAULT_BYTES)));
    *UNSAVED.lock().unwrap_or_else(PoisonError::into_inner) = unsaved;
    exit::install_hook();
}

/// Saves the recording that `SHAJARA_RECORD` asked for, unless that has been done, and returns what to tell
/// the user. `was_stopped` is whether the program is ending ahead of its cleanup.
pub(super) fn save(was_stopped: bool) -> Option<Result<String, String>> {
    // Hold the lock while saving, so that another thread cannot exit on a half-written file.
    let mut unsaved = UNSAVED.lock().unwrap_or_else(PoisonError::into_inner);
    let (destination, recorder) = unsaved.take()?;
    Some(match destination.save(&recorder, was_stopped) {
        Ok(path) => Ok(format!("Recorded to {}", path.display())),
        Err(error) => Err(error.to_string()),
    })
}

/// Like [`save`], for a program whose exit status is decided.
pub(super) fn save_at_exit() {
    // If standard error is closed, there is nowhere to say what happened.
    let _ = match save(false) {
        Some(Ok(note)) => writeln!(stderr(), "{note}"),
        Some(Err(error)) => writeln!(stderr(), "shajara: {error}"),
        None => Ok(()),
    };
}

#[cfg(not(feature = "record"))]
mod absent {
    use crate::base::sync::Arc;
    use crate::kernel::{Observer, Placement};

    pub(super) const DEFAULT_BYTES: usize = 0;

    pub(crate) enum Recorder {}

    pub(crate) enum Destination {}

    pub(super) fn journal_of_program(_: Placement) -> Option<Arc<dyn Observer>> {
        None
    }

    pub(super) fn branch_of(_: Arc<dyn Observer>, _: Placement) -> Option<Arc<dyn Observer>> {
        None
    }

    pub(super) fn is_closed(_: &dyn Observer) -> bool {
        true
    }

    impl Recorder {
        pub(super) fn start(_: usize) -> Arc<Self> {
            unreachable!("there is no destination")
        }

        pub(super) fn is_on() -> bool {
            false
        }

        pub(crate) fn drawing(&self) -> String {
            match *self {}
        }
    }

    impl Destination {
        pub(crate) fn from_env(_: Option<&str>) -> Result<Option<Self>, &'static str> {
            match std::env::var_os("SHAJARA_RECORD").filter(|path| !path.is_empty()) {
                Some(_) => Err("SHAJARA_RECORD is set, but shajara's feature `record` is off"),
                None => Ok(None),
            }
        }

        pub(crate) fn save(&self, _: &Recorder, _: bool) -> Result<&std::path::Path, &'static str> {
            match *self {}
        }
    }
}
