//! A finished recording, and what it had to leave out.

use std::fmt;

use super::entry::{Moment, ProcessRecord, ScopeRecord};
use super::{RecordedTree, chrome, html};

/// What happened in a run: its scopes and processes, with their waits, cancellations, cleanups and
/// failures.
///
/// `Runtime::record` gives one. It holds up to 128 MiB of entries, which is about 200,000 short
/// scopes with a process each. Past that it keeps the newest part of the run, and
/// [`dropped`](Self::dropped) says how much is missing.
///
/// ```
/// use shajara::{Runtime, prelude::*};
///
/// let page = work!("page", || branch!("profile", || "a face"));
/// let (result, recording) = Runtime::new().record(page);
/// assert_eq!(result.unwrap(), "a face");
/// assert_eq!(recording.tree().to_string(), "page scope\n└─ profile scope");
/// ```
#[derive(Clone)]
pub struct Recording {
    pub(super) virtual_clock: bool,
    /// When the recording was taken. Entries that are still open are shown as lasting until then.
    pub(super) taken: Moment,
    /// In the order they opened.
    pub(super) scopes: Vec<ScopeRecord>,
    /// In the order they were created.
    pub(super) processes: Vec<ProcessRecord>,
    pub(super) dropped: Dropped,
}

impl Recording {
    /// Every scope that existed, to be drawn with `Display`.
    pub fn tree(&self) -> RecordedTree<'_> {
        RecordedTree {
            recording: self,
            with_processes: false,
        }
    }

    /// A web page that shows the tree beside a timeline. It is one file, and uses no network.
    pub fn html(&self) -> String {
        html::page(self)
    }

    /// JSON in the Trace Event format, for [Perfetto](https://ui.perfetto.dev).
    ///
    /// Each process is a thread, and each scope an async slice. On the virtual clock, where running
    /// takes no time, every event is given one nanosecond, so that zooming in shows their order.
    pub fn chrome_trace(&self) -> String {
        chrome::trace(self)
    }

    /// What was left out to keep memory bounded.
    pub fn dropped(&self) -> Dropped {
        self.dropped
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("scopes", &self.scopes.len())
            .field("processes", &self.processes.len())
            .field("dropped", &self.dropped)
            .finish_non_exhaustive()
    }
}

/// How much of a run is missing from its [`Recording`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// The scopes that are missing.
    pub scopes: u64,
    /// The processes that are missing.
    pub processes: u64,
    /// The stretches of running or waiting that are missing. A process keeps its newest 524,288.
    pub spans: u64,
    /// The failures that are missing.
    pub failures: u64,
}

impl Dropped {
    /// Whether nothing is missing from the recording.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn add_scope<S, P>(&mut self, scope: &ScopeRecord<S, P>) {
        self.scopes += 1;
        self.failures += scope.failures.len() as u64;
    }

    pub(super) fn add_process<S>(&mut self, process: &ProcessRecord<S>) {
        self.processes += 1;
        self.spans += process.spans.len() as u64;
    }
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "dropped for room: {} scopes, {} processes, {} spans, {} failures",
            self.scopes, self.processes, self.spans, self.failures
        )
    }
}
