//! Which process is polled next, what its frame tells the tree, and how it is woken.

mod custom;
mod handle;
mod in_place;
mod policy;
pub(in crate::kernel) mod poll_flags;
mod queue;
mod reorder;
mod run;
mod script;
mod shuffle;
mod waker;

pub(crate) use self::custom::CustomScheduler;
pub(in crate::kernel) use self::handle::Message;
pub(crate) use self::handle::TreeHandle;
pub use self::policy::{Policy, Ready, Scheduler};
pub(in crate::kernel) use self::poll_flags::PollFlags;
pub(crate) use self::poll_flags::budgeted;
pub use self::poll_flags::mark;
pub(crate) use self::queue::Queue;
pub(in crate::kernel) use self::run::unwound;
pub use self::script::choose;
pub(crate) use self::script::{Decision, Departure, Script};
pub(crate) use self::waker::{Waiter, WakerState};
pub(in crate::kernel) use self::waker::{if_current, is_own};
