//! Which process runs next, what it tells the tree while it runs, and how it is woken.

mod inbox;
mod policy;
mod queue;
mod ring;
mod run;
mod steering;
pub(crate) mod turn;
mod wake;

pub(crate) use inbox::{Inbox, Message};
pub use policy::{Policy, Ready, Scheduler};
pub(crate) use queue::Queue;
pub(crate) use steering::Steering;
pub(crate) use wake::{Bell, Waiter, at_home, own_process_at};
