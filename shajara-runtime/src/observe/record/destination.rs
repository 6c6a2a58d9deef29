//! `SHAJARA_RECORD`: the file that a program's or a test's recording goes to.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use thiserror::Error;

use super::{Recorder, Recording};
use crate::observe::ProgramEnd;

/// A file that was writable when the run started, and the format to write to it.
pub(crate) struct Destination {
    /// Absolute, since the program may change its directory.
    path: PathBuf,
    export: fn(&Recording) -> String,
}

#[derive(Debug, Error)]
pub(crate) enum Unwritable {
    #[error("SHAJARA_RECORD is {0:?}, but must end in .html for a page or .json for a trace")]
    Format(PathBuf),
    #[error("SHAJARA_RECORD: cannot write {0:?}: {1}")]
    Io(PathBuf, io::Error),
}

impl Destination {
    /// Reads `SHAJARA_RECORD`, and returns `None` if it is unset or empty. A test's name goes
    /// before the extension, so that each test has a file of its own.
    pub(crate) fn from_env(test: Option<&str>) -> Result<Option<Self>, Unwritable> {
        let mut path = PathBuf::from(env::var_os("SHAJARA_RECORD").unwrap_or_default());
        if path.as_os_str().is_empty() {
            return Ok(None);
        }
        let extension = path.extension().and_then(OsStr::to_str);
        let extension = extension.unwrap_or_default().to_owned();
        let export = match extension.to_ascii_lowercase().as_str() {
            "html" => Recording::html,
            "json" => Recording::chrome_trace,
            _ => return Err(Unwritable::Format(path)),
        };
        if let Some(test) = test {
            path.set_extension(format!("{test}.{extension}"));
        }
        let path = path::absolute(&path).map_err(|error| Unwritable::Io(path, error))?;
        // Do not truncate: an earlier recording stays until there is a new one.
        match OpenOptions::new().create(true).append(true).open(&path) {
            Ok(_) => Ok(Some(Self { path, export })),
            Err(error) => Err(Unwritable::Io(path, error)),
        }
    }

    /// Writes the recording so far, and returns the file's path.
    pub(crate) fn save(&self, recorder: &Recorder, end: ProgramEnd) -> Result<&Path, Unwritable> {
        let recording = Recording {
            was_stopped: end == ProgramEnd::Forced,
            ..recorder.recording()
        };
        match fs::write(&self.path, (self.export)(&recording)) {
            Ok(()) => Ok(&self.path),
            Err(error) => Err(Unwritable::Io(self.path.clone(), error)),
        }
    }
}
