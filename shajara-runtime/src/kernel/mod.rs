//! The scope tree, its scheduler and its timers, and all that the layers above may use of them.
//!
//! The tree's `State`, the `Flags` of a process and the `PollFlags` of a poll are private to this layer.

// The folders, from the bottom up. Each imports only those before it, and never through this file.
mod task;

mod tree;

mod driver;

// What a routine is, and what an expansion names to make one, to await one and to run a `defer!`.
pub use task::routine::{
    BoxRoutine, Definition, Frame, IntoRoutine, IsRoutine, Kind, LocalBoxRoutine, Naming, Plain,
    Routine, Unnamed, Work,
};
pub use task::{BorrowGuard, CallSite, Callee, Cx, Keep, any_scope};
pub use tree::running::call::{Awaited, IsFuture, Waiting};
pub use tree::running::defer::{Exit, body, cleanup, exit_of, leave, opened};
pub use tree::schedule::mark;

// Start a `Job` as a process, a child scope or a tree.
pub(crate) use driver::{LaunchedTree, LocalTree, Polled, Root, ThinRoot};
pub(crate) use driver::{ParallelRoots, RootEnd, SentRoot, SentTree};
pub(crate) use task::{AwaitedCall, Bindings, Join, ThreadJob};
pub use task::{ChildScope, Guarded, Job, WithSource};
pub(crate) use tree::TreeOptions;
pub use tree::running::spawn::{JoinHandle, Spawn, Start};
pub use tree::{Interruptible, Shield, Timeout};

// Act as the running process, as a coordinator, or as a flow's reader.
pub(crate) use tree::running::{self, arms, flows, spawn::AbortHandle, trace};
pub(crate) use tree::{Ancestry, ArmEnd, ArmMode, Suspension};

// Wait and wake, which is what a handle is built from.
pub(crate) use task::{OnceHeader, OnceReader, OnceWriter, Paired};
pub(crate) use tree::schedule::{TreeHandle, Waiter, budgeted};
pub(crate) use tree::wait::{Latch, LatchWait, Owner, OwnerEntry, Revoke, WaitList, WaitPosition};

// Wait for a time.
pub use tree::time::{Deadline, Sleep};

// Put a tree under a process, which can cancel it and wait for it.
pub(crate) use tree::{ChildLaunch, Parent, ProcessLink, Subtree, SubtreeGuard, SubtreeList};

// Decide the order of processes.
pub use tree::schedule::{Policy, Ready, Scheduler, choose};
pub(crate) use tree::{Interruption, schedule::Decision, schedule::Departure, schedule::Script};

// Be told what happens.
pub(crate) use tree::{Activity, Cause, End, Event, Observer, Role, Severity, When, Witness};
pub(crate) use tree::{PartialSnapshot, counters::ScopeCounts, snapshot};
