//! The scope tree, its scheduler and its timers.
//!
//! The tree's `State`, its process `Flags` and the `Signals` of a poll are private to this layer.
//! The layers on top work through these operations:
//!
//! | To | Use |
//! |---|---|
//! | Start work | A [`Job`], given to [`Spawn`], [`ChildScope`] or [`Root`] |
//! | Run the arms of a combinator | [`ChildScope::coordinate`], and [`arms`] |
//! | Stop a flow, or the reader of one | [`flows`] |
//! | Ask about, or act on, the running process | [`running`] |
//! | Say where a failure happened | [`trail`] |
//! | Run cleanup, and unwind a frame | [`unwind`] |
//! | Reach a tree from any thread | [`TreeHandle`] |
//! | Put another tree under the running process | [`TreeOptions::of_process`], and a [`SubtreeGuard`] or a [`ProcessLink`] |
//! | List, cancel and wait for trees | [`TreeSet`] |
//! | Tell a run that work is under way | [`Tracked`] |
//! | Decide the order of a test's run | [`Script`] |
//! | Wait, and wake | [`Waiter`], [`WaitList`], [`Latch`], [`Sleep`], [`budgeted`] |
//! | Close a handle when its scope ends | [`Owner`] |
//! | Be told what happens | [`Observer`] |

mod driver;
mod task;
mod tree;

pub(crate) use self::driver::{
    LaunchedTree, LocalTree, Polled, Root, Share, SharedTree, ThinRoot, always_promotes,
};
pub use self::task::routine::{
    BoxRoutine, Chained, Concrete, Convertible, Debugged, Definition, Fallible, Frame, IntoRoutine,
    IsRoutine, Kind, LocalBoxRoutine, Naming, Opaque, Plain, Routine, Unnamed, Work, frame, is_err,
};
pub(crate) use self::task::{
    AwaitedCall, Join, OnceHeader, OnceReader, OnceRef, OnceWriter, Outcome, Paired, ThreadJob,
    once,
};
pub use self::task::{
    BorrowGuard, CallSite, Callee, ChildScope, Cx, Guarded, Job, Keep, WithSource, any_scope,
};
#[cfg(feature = "tower")]
pub(crate) use self::tree::Hold;
pub(crate) use self::tree::counters::InCleanup;
pub use self::tree::counters::{Counters, counters};
pub(crate) use self::tree::idle::{IdleTracker, Idleness, Tracked, Workload};
pub use self::tree::running::call::{Awaited, IsFuture, Operand, Waiting, waiting};
pub use self::tree::running::own_error::OwnError;
pub(crate) use self::tree::running::spawn::AbortHandle;
pub use self::tree::running::spawn::{JoinHandle, Spawn, Start};
pub(crate) use self::tree::running::{self, arms, flows, trail, unwind};
pub(crate) use self::tree::schedule::{Decision, Departure, Script};
pub use self::tree::schedule::{Policy, Ready, Scheduler, choose, mark};
pub(crate) use self::tree::schedule::{TreeHandle, Waiter, budgeted, own_process_in};
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
pub(crate) use self::tree::time::TimeSource;
pub(crate) use self::tree::time::{Clock, Stamp, after};
pub use self::tree::time::{Deadline, Sleep};
pub(crate) use self::tree::wait::{
    Latch, LatchWait, Owner, OwnerEntry, Revoke, WaitList, WaitPosition,
};
pub(crate) use self::tree::{
    Activity, Ancestry, ArmEnd, ArmKey, ArmMode, Bindings, Cause, ChildLaunch, End, Event,
    Interruption, LaunchOwner, Member, Membership, Observer, Parent, PartialSnapshot, Phase,
    Placement, ProcessLink, Role, Severity, Subtree, SubtreeGuard, Suspension, TreeOptions,
    TreeSet, Watch, Witness,
};
pub use self::tree::{Interruptible, Shield, Timeout};
pub(crate) use self::tree::{os_signals, snapshot};
