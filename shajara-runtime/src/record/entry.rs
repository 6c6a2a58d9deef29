//! What is kept of each scope and process.

use std::collections::VecDeque;

use crate::label::Site;

/// Why a process is in its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Entry,
    Spawned,
    Daemon,
}

/// Why a scope began to close, or a process was cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Only cleanup and daemons are left.
    Finished,
    Failure,
    Timeout,
    /// `cancel!()`.
    Cancel,
    /// A scope above, or the caller, was cancelled.
    Parent,
    /// A dropped launch, a signal or a stall.
    Outside,
    /// `Process::cancel`.
    Handle,
    /// Another arm won.
    Lost,
    /// A daemon's turn came.
    Released,
    /// The grace period ran out.
    Forced,
}

/// How a scope or process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Done,
    Failed,
    Canceled,
    TimedOut,
}

/// What a process is doing.
#[derive(Clone, Copy)]
pub(crate) enum Activity {
    Running,
    Waiting(Option<&'static Site>),
    WaitingForChild,
}

/// When something happened.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    /// Nanoseconds since the run began, on the tree's clock.
    pub(super) nanos: u64,
    /// The event's place in the whole run. On the virtual clock, only this tells most events apart.
    pub(super) step: u64,
}

/// What scopes and processes have in common.
#[derive(Clone)]
pub(super) struct Life {
    pub(super) name: Box<str>,
    pub(super) site: &'static Site,
    pub(super) began: Moment,
    pub(super) closings: Vec<Closing>,
    pub(super) ended: Option<(Moment, End)>,
}

/// A scope began to close, or a process was cancelled.
#[derive(Clone, Copy)]
pub(super) struct Closing {
    pub(super) at: Moment,
    pub(super) cause: Cause,
    pub(super) site: Option<&'static Site>,
}

/// A scope. `S` and `P` name scopes and processes: by key while recording, and by index afterwards.
#[derive(Clone)]
pub(super) struct Scope<S = usize, P = usize> {
    pub(super) life: Life,
    pub(super) parent: Option<S>,
    pub(super) caller: Option<P>,
    /// The tree that runs it, which differs under `parallel!`.
    pub(super) lane: u64,
    pub(super) failures: Vec<Failure<P>>,
}

#[derive(Clone)]
pub(super) struct Process<S = usize> {
    pub(super) life: Life,
    pub(super) scope: S,
    pub(super) role: Role,
    /// Each lasts until the next begins, and the last until the process ends.
    pub(super) spans: VecDeque<Span>,
    /// Whether older spans were dropped for room.
    pub(super) cut: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) from: Moment,
    pub(super) activity: Activity,
    pub(super) cleaning: bool,
}

#[derive(Clone)]
pub(super) struct Failure<P = usize> {
    pub(super) at: Moment,
    pub(super) process: Option<P>,
    pub(super) message: Box<str>,
    pub(super) panic: bool,
    pub(super) site: &'static Site,
}
