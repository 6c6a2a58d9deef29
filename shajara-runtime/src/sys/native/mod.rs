//! A platform with an operating system, whose threads can block.

#[cfg(not(shajara_shuttle))]
mod cores;
pub(crate) mod executor;
pub(crate) mod os;
mod pool;
mod timer;

// rustc calls a trait by the first of its names in the alphabet, so this one must follow `Send`.
pub use std::marker::Send as SendIfThreaded;
pub use std::time::Instant;

#[cfg(not(shajara_shuttle))]
pub(crate) use self::cores::Cores;
pub(crate) use self::pool::{BlockingGuard, Pool};
pub(crate) use self::timer::{set_real_alarm, unset_real_alarm};
#[cfg(shajara_shuttle)]
pub(crate) use shuttle_sync::Cores;

/// Whether trees move between threads, and [`SendIfThreaded`] is `Send`.
pub(crate) const HAS_THREADS: bool = true;
