//! The runtime of [shajara](https://docs.rs/shajara). Depend on that crate instead: it has the
//! macros, and all the public names of this one.

#![deny(unsafe_code)]
// The kernel tells observers things that only the recorder reads, and has operations that only threads use.
#![cfg_attr(
    any(not(feature = "record"), target_os = "unknown"),
    allow(dead_code, unused_imports)
)]

// Under shuttle, this also replaces `thread_local!`.
#[cfg(shajara_shuttle)]
#[macro_use]
extern crate shuttle_sync;

// The layers, from the bottom up. Each imports only those before it, and never through this file.
// `ops` and `observe` do not import each other.
mod base;

mod error;

mod sys;

mod shared;

mod kernel;

mod observe;
mod ops;

mod host;

pub use base::id::{ProcessId, ScopeId};
pub use error::{
    BoxError, Canceled, Failure, GraceExpired, Panicked, Result, ScopeError, TimedOut,
    set_report_hook,
};
pub use host::{
    AsyncRoutine, CtrlC, Launch, LocalLaunch, RootOutput, Runtime, Scope, ShutdownSignal, Stalled,
    ctrl_c, exit, launch, launch_local, run, set_local_spawner, shutdown_signal, start,
};
#[cfg(feature = "tower")]
pub use host::{ScopeLayer, Scoped, ScopedBody, ScopedFuture};
#[cfg(feature = "record")]
pub use host::{recording, start_recording, stop_recording};
pub use kernel::snapshot::{ProcessSnapshot, ScopeSnapshot, Snapshot};
pub use kernel::{
    BoxRoutine, Deadline, Exit, IntoRoutine, LocalBoxRoutine, Policy, Ready, Routine, Scheduler,
    choose,
};
#[cfg(feature = "record")]
pub use observe::record::{Dropped, RecordedTree, Recording};
pub use ops::unowned::{channel, promise, unbounded};
pub use ops::{
    BoxFlow, CancelSignal, ContextKey, Counters, Flow, FlowItems, FlowStream, Here, Interval,
    LocalBoxFlow, Process, Promise, PromiseError, Provider, Receiver, Receiving, RecvError,
    Resource, SendError, Sender, Sending, Settle, Timer, TryRecvError, TrySendError, counters,
};
pub use sys::Instant;

/// What the macros' expansions name. None of it is stable, and misusing it is unsound.
#[doc(hidden)]
pub mod hidden {
    #[cfg(feature = "tokio")]
    pub use tokio;

    pub use crate::base::label::{Line, Site};
    pub use crate::error::RawFailure;
    pub use crate::host::{
        AsyncCall, ByDisplay, ByError, ByKind, Describe, HasPool, TestOptions, abandonable,
        async_routine, blocking, main, now, on_cores, on_workers, parallel, test,
    };
    pub use crate::kernel::{
        Awaited, CallSite, Callee, ChildScope, Cx, Frame, IsFuture, IsRoutine, Job, Keep, Kind,
        Naming, Plain, Unnamed, Waiting, Work, any_scope, body, cleanup, exit_of, leave, mark,
        opened,
    };
    pub use crate::ops::{
        Chained, Concrete, Convertible, Debugged, Emitter, Fallible, IsFlow, IsIterator, IsStream,
        Items, Opaque, Operand, OwnError, all, any, autonomy, bind, branch, cancel, cancel_signal,
        cede, channel, connect, consume, daemon, deadline, each, emit, flow, guard, here,
        holds_err, in_span, in_tree, interruptible, interval, lookup, map, note_exit, promise,
        provider, race, resource, resumable, retry, serve, shield, sleep, snapshot, spawn, timeout,
        timer, unbind, unless_cleanup_failed, waiting,
    };
    pub use crate::sys::SendIfThreaded;
}
