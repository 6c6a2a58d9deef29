//! The runtime of [shajara](https://docs.rs/shajara). Depend on that crate instead: it has the
//! macros, and all the public names of this one.

#![deny(unsafe_code)]

// It comes first, since it also replaces `thread_local!`.
#[cfg(shajara_shuttle)]
#[macro_use]
#[path = "../../threads/runtime/sync.rs"]
pub mod sync;

mod compose;
mod draw;
mod failure;
mod handle;
mod host;
mod label;
mod list;
mod lower;
mod raw;
mod record;
mod routine;
mod schedule;
mod slab;
#[cfg(not(shajara_shuttle))]
mod sync;
mod time;
mod tree;

pub use compose::{Provider, Resource};
pub use failure::{
    BoxError, Canceled, Failure, GraceExpired, Panicked, Result, ScopeError, Stalled, TimedOut,
    set_report_hook,
};
pub use handle::{
    CancelSignal, Process, Promise, PromiseError, Receiver, Receiving, RecvError, SendError,
    Sender, Sending, Settle, TryRecvError, TrySendError,
};
pub use host::{Launch, RootOutput, Runtime, Scope, ShutdownSignal, launch, run, shutdown_signal};
pub use record::{Dropped, RecordedTree, Recording};
pub use routine::{BoxRoutine, LocalBoxRoutine, Routine};
pub use schedule::{Policy, Ready, Scheduler};
pub use time::{Deadline, Interval, Timer};
pub use tree::{ContextKey, Here, ProcessId, ProcessSnapshot, ScopeId, ScopeSnapshot, Snapshot};

/// What the macros' expansions name. None of it is stable, and misusing it is unsound.
#[doc(hidden)]
pub mod hidden {
    #[cfg(feature = "tokio")]
    pub use tokio;

    pub use crate::compose::{
        Enter, IsIterator, IsStream, Items, all, any, autonomy, branch, cancel, each, guard,
        interruptible, provider, race, resource, resumable, shield, timeout,
    };
    pub use crate::failure::Fault;
    pub use crate::handle::{cancel_signal, channel, daemon, promise, spawn};
    pub use crate::host::{TestOptions, abandonable, blocking, main, parallel, test};
    pub use crate::label::Site;
    pub use crate::lower::{
        Awaited, Chained, Debugged, Exit, Fallible, Forwarding, Frame, IsFuture, IsRoutine, Job,
        Kind, Naming, Opaque, Plain, Unnamed, Work, body, cleanup, frame, in_span, leave, opened,
    };
    pub use crate::raw::Cx;
    pub use crate::schedule::turn::mark;
    pub use crate::time::{cede, interval, now, sleep, timer};
    pub use crate::tree::{bind, here, lookup, snapshot, unbind};
}
