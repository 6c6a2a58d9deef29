//! Everything that touches the platform: the clock, threads, and the executor that polls a tree.
//!
//! This layer knows nothing of scopes or processes.

mod alarms;
#[cfg(not(shajara_shuttle))]
mod cores;
pub(crate) mod executor;
mod pool;
pub(crate) mod syscalls;

pub(crate) use std::time::Instant;

pub(crate) use self::alarms::{Alarms, TimerId, set_real_alarm, unset_real_alarm, wake_all};
#[cfg(not(shajara_shuttle))]
pub(crate) use self::cores::Cores;
pub(crate) use self::pool::{BlockingGuard, Pool};
#[cfg(shajara_shuttle)]
pub(crate) use shuttle_sync::Cores;
