//! The records that a recording has of each scope and process, and their wording in exports.

use std::fmt;
use std::ops::Range;

use crate::base::label::Site;
use crate::error::{NO_TEXT, Stop};
use crate::kernel::{Activity, Cause, End, Role, Severity};

impl Role {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Entry => "entry",
            Self::Spawned => "spawned",
            Self::Daemon => "daemon",
        }
    }
}

impl Severity {
    /// Whether [`Dropped`](super::Dropped) counts it. The others mostly repeat a failure that is known.
    pub(super) fn is_counted(self) -> bool {
        matches!(self, Self::Scope | Self::Behind | Self::Returned)
    }
}

impl Cause {
    pub(super) fn sentence(self) -> &'static str {
        match self {
            Self::Finished => "work finished",
            Self::Failure => "cancelled by a failure",
            Self::Timeout => "cancelled by the timeout",
            Self::Cancel => "cancelled by cancel!()",
            Self::Parent => "cancelled from above",
            Self::Outside => "cancelled from outside the tree",
            Self::Handle => "cancelled through its handle",
            Self::Lost => "cancelled because another arm won",
            Self::Released => "released by its scope",
            Self::Forced => "dropped by force after the grace period",
        }
    }
}

impl Activity {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Running(_) => "running",
            Self::Waiting(_) => "waiting",
            Self::WaitingForChild => "waiting for a child scope",
            Self::WaitingForThread(_) => "waiting for a thread",
            Self::OnThread(_) => "running on a thread",
        }
    }

    pub(super) fn site(self) -> Option<&'static Site> {
        match self {
            Self::Running(site)
            | Self::Waiting(site)
            | Self::WaitingForThread(site)
            | Self::OnThread(site) => site,
            Self::WaitingForChild => None,
        }
    }
}

/// When something happened.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    /// Nanoseconds since the recording began, on its clock.
    pub(super) nanos: u64,
    /// The event's sequence number in the run. On the virtual clock, most events differ only in
    /// this.
    pub(super) step: u64,
}

/// Where a scope or a process was started, or a routine was called.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) what: &'static str,
    pub(super) file: &'static str,
    pub(super) line: u32,
}

impl Place {
    pub(super) fn of(
        &Site {
            what, file, line, ..
        }: &Site,
    ) -> Self {
        Self { what, file, line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// What scopes and processes have in common.
#[derive(Clone)]
pub(super) struct Lifecycle {
    pub(super) name: Box<str>,
    pub(super) site: Place,
    pub(super) began: Moment,
    pub(super) closings: Vec<Closing>,
    pub(super) ended: Option<(Moment, End)>,
}

impl Lifecycle {
    pub(super) fn outcome(&self) -> &'static str {
        match self.ended {
            Some((_, End::Done)) => "done",
            Some((_, End::Failed)) => "failed",
            Some((_, End::Canceled)) => "cancelled",
            Some((_, End::TimedOut)) => "timed out",
            None => "open",
        }
    }

    /// Returns the moment of the end, or `taken` if the scope or process was still open then.
    pub(super) fn until(&self, taken: Moment) -> Moment {
        self.ended.map_or(taken, |(at, _)| at)
    }
}

/// A scope began to close, or a process was cancelled.
#[derive(Clone, Copy)]
pub(super) struct Closing {
    pub(super) at: Moment,
    pub(super) cause: Cause,
    pub(super) site: Option<&'static Site>,
}

/// The record of a scope. It refers to scopes and processes by their indices in the recording.
#[derive(Clone)]
pub(super) struct ScopeRecord {
    pub(super) life: Lifecycle,
    pub(super) parent: Option<usize>,
    pub(super) caller: Option<usize>,
    /// The tree that runs the scope. A launch, and work under `parallel!`, has a tree of its own.
    pub(super) tree_id: u64,
    /// Its index among the items of its primitive.
    pub(super) item: Option<usize>,
    pub(super) kind: ScopeKind,
    /// Whether a `defer!` has opened it, or a scope above it.
    pub(super) is_cleanup: bool,
    pub(super) failures: Vec<FailureRecord>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ScopeKind {
    Child,
    /// The root of a run or of a launch.
    Root,
    /// The root of a tree that `parallel` started.
    Parallel,
    /// Stands for a `Scope`.
    Owner,
    /// Holds the failures that went to the report hook, and belong to no scope in the recording.
    Reports,
}

impl ScopeKind {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Child => "child",
            Self::Root => "launch",
            Self::Parallel => "parallel",
            Self::Owner => "Scope",
            Self::Reports => "reports",
        }
    }
}

impl ScopeRecord {
    pub(super) fn new(
        life: Lifecycle,
        parent: Option<usize>,
        caller: Option<usize>,
        tree_id: u64,
    ) -> Self {
        Self {
            life,
            parent,
            caller,
            tree_id,
            item: None,
            kind: ScopeKind::Child,
            is_cleanup: false,
            failures: Vec::new(),
        }
    }
}

#[derive(Clone)]
pub(super) struct ProcessRecord {
    pub(super) life: Lifecycle,
    pub(super) scope: usize,
    pub(super) role: Role,
    /// Each span lasts until the next begins, and the last span until the process ends.
    pub(super) spans: Vec<ActivityRecord>,
    /// Whether older spans were dropped to save memory.
    pub(super) cut: bool,
    /// The calls of all its spans.
    pub(super) calls: Vec<Place>,
}

#[derive(Clone)]
pub(super) struct ActivityRecord {
    pub(super) from: Moment,
    pub(super) activity: Activity,
    pub(super) cleaning: bool,
    /// Which of the process's calls it waits in. The innermost is first.
    pub(super) calls: Range<usize>,
}

#[derive(Clone)]
pub(super) struct FailureRecord {
    pub(super) at: Moment,
    pub(super) process: Option<usize>,
    /// The error's message, and those of its sources.
    pub(super) messages: Vec<String>,
    /// The messages of the errors that it was turned into on its way up.
    pub(super) became: Vec<String>,
    pub(super) panic: bool,
    /// Whether it happened in a `defer!`.
    pub(super) is_of_cleanup: bool,
    /// Whether it has gone to the report hook.
    pub(super) is_reported: bool,
    /// The lines that it passed in its process, innermost first.
    pub(super) stops: Vec<Stop>,
    /// Where its process or scope was started.
    pub(super) site: &'static Site,
    pub(super) fate: Fate,
}

impl FailureRecord {
    pub(super) fn message(&self) -> &str {
        self.messages.first().map_or(NO_TEXT, |message| message)
    }

    /// Iterates over the routine, file and line of each stop. There is always one.
    pub(super) fn lines(&self) -> impl Iterator<Item = (&str, &str, u32)> {
        let start = self
            .stops
            .is_empty()
            .then_some(("", self.site.file, self.site.line));
        let stops = self.stops.iter().map(|it| (it.routine, &*it.file, it.line));
        stops.chain(start)
    }
}

/// What became of a failure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// It ended the scope with this index: a run, an item of `serve!`, or a launch that no process awaited.
    Final(usize),
    /// It waits for a `defer!`, or the last scope that it has reached is still open.
    Pending,
    Handled,
    /// It ended no such scope, and went to the report hook.
    Reported,
    /// It repeats an earlier failure, in a scope further up.
    PassedUp,
}

impl Fate {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Final(_) => "final",
            Self::Pending => "pending",
            Self::Handled => "handled",
            Self::Reported => "reported",
            Self::PassedUp => "passed up",
        }
    }
}
