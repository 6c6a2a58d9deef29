//! Everything that touches the platform: the clock, threads, and the executor that polls a tree.
//!
//! This layer knows nothing of scopes or processes.

mod alarms;
pub(crate) mod executor;
mod pool;
pub(crate) mod syscalls;

pub(crate) use std::time::Instant;

pub(crate) use self::alarms::{Alarms, TimerId, set_real_alarm, unset_real_alarm, wake_all};
pub(crate) use self::pool::{BLOCKING, BlockingGuard, CORES};
