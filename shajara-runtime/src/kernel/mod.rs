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

pub(crate) mod arms;
mod counters;
mod driver;
pub(crate) mod flows;
pub(crate) mod os_signals;
mod raw;
mod routine;
pub(crate) mod running;
mod schedule;
mod time;
pub(crate) mod trail;
mod tree;
pub(crate) mod unwind;
mod wait;

pub(crate) use self::counters::InCleanup;
pub use self::counters::{Counters, counters};
pub(crate) use self::driver::{
    IdleTracker, Idleness, Polled, Share, SharedTree, Tracked, Workload, always_promotes,
};
pub(crate) use self::raw::os;
#[cfg(all(feature = "tokio", any(unix, windows), not(shajara_shuttle)))]
pub(crate) use self::raw::stdin;
pub(crate) use self::raw::{
    AbortHandle, Join, LaunchedTree, LocalTree, Paired, Root, ThinRoot, ThreadJob,
};
pub use self::raw::{BorrowGuard, ChildScope, Cx, Job, JoinHandle, Keep, Spawn, Start, any_scope};
pub(crate) use self::raw::{OnceHeader, OnceReader, OnceRef, OnceWriter, once};
pub use self::routine::{
    Awaited, BoxRoutine, CallSite, Callee, Chained, Concrete, Convertible, Debugged, Definition,
    Fallible, Frame, IntoRoutine, IsFuture, IsRoutine, Kind, LocalBoxRoutine, Naming, Opaque,
    Operand, OwnError, Plain, Routine, Unnamed, Waiting, Work, frame, is_err, waiting,
};
pub(crate) use self::schedule::{Decision, Departure, Script};
pub use self::schedule::{Policy, Ready, Scheduler, choose, mark};
pub(crate) use self::schedule::{TreeHandle, Waiter, budgeted, own_process_in};
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
pub(crate) use self::time::TimeSource;
pub(crate) use self::time::{Clock, Stamp, after};
pub use self::time::{Deadline, Sleep};
#[cfg(feature = "tower")]
pub(crate) use self::tree::Hold;
pub(crate) use self::tree::{
    Activity, Ancestry, ArmEnd, ArmKey, ArmMode, AwaitedCall, Bindings, Cause, ChildLaunch, End,
    Event, Interruption, LaunchOwner, Member, Membership, Observer, Outcome, Parent,
    PartialSnapshot, Phase, Placement, ProcessLink, Role, Severity, Subtree, SubtreeGuard,
    Suspension, TreeOptions, TreeSet, Watch, Witness,
};
pub use self::tree::{Guarded, Interruptible, Shield, Timeout, WithSource};
pub(crate) use self::wait::{Latch, Owner, OwnerEntry, Revoke, Wait, WaitList, WaitPosition};
