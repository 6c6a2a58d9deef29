//! A finished recording, and what it had to leave out.

use std::fmt;

use super::entry::{Moment, ProcessRecord, ScopeRecord};
use super::{RecordedTree, chrome, html};

/// What happened in a run: its scopes and processes, with their waits, cancellations, cleanups and
/// failures.
///
/// `Runtime::record` gives one of a run, in up to 128 MiB, and [`recording`](crate::recording) one of the
/// whole program. When it is full it forgets what went well first, and [`dropped`](Self::dropped) says
/// how much is missing.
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
    /// Whether a second signal or `exit_within` ended the program.
    pub(super) was_stopped: bool,
    /// When the recording was taken. Entries that are still open are shown as lasting until then.
    pub(super) taken: Moment,
    /// In the order they opened.
    pub(super) scopes: Vec<ScopeRecord>,
    /// In the order they were created.
    pub(super) processes: Vec<ProcessRecord>,
    pub(super) dropped: Dropped,
}

impl Recording {
    pub(crate) fn empty() -> Self {
        Self {
            virtual_clock: false,
            was_stopped: false,
            taken: Moment::default(),
            scopes: Vec::new(),
            processes: Vec::new(),
            dropped: Dropped::default(),
        }
    }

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
    /// The stretches of running or waiting that are missing. A busy process keeps its newest.
    pub spans: u64,
    /// The failures that are missing.
    pub failures: u64,
}

impl Dropped {
    /// Whether nothing is missing from the recording.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn add(&mut self, other: Self) {
        self.scopes += other.scopes;
        self.processes += other.processes;
        self.spans += other.spans;
        self.failures += other.failures;
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self {
            scopes: self.scopes.saturating_sub(other.scopes),
            processes: self.processes.saturating_sub(other.processes),
            spans: self.spans.saturating_sub(other.spans),
            failures: self.failures.saturating_sub(other.failures),
        }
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
