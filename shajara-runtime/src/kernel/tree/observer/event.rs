//! The events that observers are told of.

use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::{Label, Line, Site};
use crate::base::sync::Arc;
use crate::error::FailureDescription;
use crate::kernel::tree::Cause;

/// A change in a tree. Daemon groups are not reported as scopes, since users do not see them.
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    /// Holds the parent scope, and the process that waits for the new scope. An arm has no such
    /// process.
    ScopeOpened(ScopeId, &'a Label, Option<(ScopeId, Option<ProcessId>)>),
    /// This may come twice, since a scope that has finished its work can still be cancelled.
    ScopeClosing(ScopeId, Cause, Option<&'static Site>),
    ScopeEnded(ScopeId, End),
    ProcessCreated(ProcessId, &'a Label, ScopeId, Role),
    /// What the process does from now on, and whether that is cleanup.
    ProcessIs(ProcessId, Activity, bool),
    /// `keep` has moved the process to this scope, with the child scope that it waits for, if any.
    ProcessMoved(ProcessId, ScopeId, Option<ScopeId>),
    ProcessCanceled(ProcessId, Cause),
    ProcessEnded(ProcessId, End),
    /// The thin scope and entry that had this number for their keys have been given slots.
    Promoted(u64, ScopeId, ProcessId),
    /// The scope is the item with this index.
    Item(ScopeId, usize),
    /// Holds whether the process is in cleanup. Only a tree with a journal has this event.
    PollBegan(ProcessId, bool),
    /// The routines that the process has just suspended in, innermost first.
    Calls(ProcessId, &'a [(&'static Line, &'static Site)]),
    /// An `Err` has reached the `defer!` at the site. It waits there for as long as its description lives.
    Failing(ProcessId, &'a Arc<FailureDescription>, &'static Site),
    /// A pool thread begins the work that the process waits for.
    ThreadBegan(ProcessId),
    ThreadEnded(ProcessId),
    /// Holds the process that brought the failure, and the site to give if there is no trace.
    Failed(
        ScopeId,
        Option<ProcessId>,
        &'a FailureDescription,
        &'static Site,
        Severity,
    ),
}

/// When some events have happened.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum When {
    Now,
    /// At the time of the tree's last event, so the clock need not be read.
    WithLast,
}

/// Why a process is in its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Entry,
    Spawned,
    Daemon,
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
    /// Holds the site of the `defer!`, when a cleanup begins.
    Running(Option<&'static Site>),
    Waiting(Option<&'static Site>),
    WaitingForChild,
    /// A recording makes these two of a wait for `blocking!`.
    WaitingForThread(Option<&'static Site>),
    OnThread(Option<&'static Site>),
}

/// How far a failure has got.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Severity {
    /// It is an `Err` that waits for a `defer!`.
    Leaving,
    /// It has failed its scope.
    Scope,
    /// It has come to the scope from one below, without a process passing it on.
    Arrived,
    /// It is a cleanup's, behind an `Err`.
    Behind,
    /// It is the `Err` that an async routine returns.
    Returned,
    /// It is in the final error of a root, or of an item of `serve!`.
    Final,
    /// It has gone to the report hook.
    Reported,
}
