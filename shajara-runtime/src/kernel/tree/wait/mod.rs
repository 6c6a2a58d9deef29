//! What handles are built from: lists of waiters, a latch, and the scope as their owner.

mod latch;
mod list;
mod owner;

pub(crate) use self::latch::{Latch, LatchWait};
pub(crate) use self::list::{WaitList, WaitPosition};
pub(crate) use self::owner::{Owner, OwnerEntry, Revoke};
