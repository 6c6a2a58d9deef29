//! The records that the recorder keeps for each scope and process, and their wording in exports.

use std::collections::VecDeque;

use crate::base::label::Site;
use crate::kernel::{Activity, Cause, End, Role};

impl Role {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Entry => "entry",
            Self::Spawned => "spawned",
            Self::Daemon => "daemon",
        }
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
        }
    }

    pub(super) fn site(self) -> Option<&'static Site> {
        match self {
            Self::Running(site) | Self::Waiting(site) => site,
            Self::WaitingForChild => None,
        }
    }
}

/// When something happened.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    /// Nanoseconds since the run began, on the tree's clock.
    pub(super) nanos: u64,
    /// The event's sequence number in the run. On the virtual clock, most events differ only in
    /// this.
    pub(super) step: u64,
}

/// What scopes and processes have in common.
#[derive(Clone)]
pub(super) struct Lifecycle {
    pub(super) name: Box<str>,
    pub(super) site: &'static Site,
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

/// The record of a scope. `S` and `P` refer to scopes and processes: by id while recording, and by
/// index in a finished `Recording`.
#[derive(Clone)]
pub(super) struct ScopeRecord<S = usize, P = usize> {
    pub(super) life: Lifecycle,
    pub(super) parent: Option<S>,
    pub(super) caller: Option<P>,
    /// The tree that runs the scope. Work under `parallel!` has a tree of its own.
    pub(super) tree_id: u64,
    pub(super) failures: Vec<FailureRecord<P>>,
}

#[derive(Clone)]
pub(super) struct ProcessRecord<S = usize> {
    pub(super) life: Lifecycle,
    pub(super) scope: S,
    pub(super) role: Role,
    /// Each span lasts until the next begins, and the last span until the process ends.
    pub(super) spans: VecDeque<ActivityRecord>,
    /// Whether older spans were dropped to save memory.
    pub(super) cut: bool,
}

#[derive(Clone, Copy)]
pub(super) struct ActivityRecord {
    pub(super) from: Moment,
    pub(super) activity: Activity,
    pub(super) cleaning: bool,
}

#[derive(Clone)]
pub(super) struct FailureRecord<P = usize> {
    pub(super) at: Moment,
    pub(super) process: Option<P>,
    pub(super) message: Box<str>,
    pub(super) panic: bool,
    pub(super) site: &'static Site,
}
