//! Everything that touches the platform: the clock, threads, signals, and the executor that polls a tree.
//!
//! This layer knows nothing of scopes or processes. It has one module for each platform, and both
//! give the names that the kernel uses. The browser is `wasm32-unknown-unknown`, which a `cfg` knows
//! as `target_os = "unknown"`.

mod alarms;
#[cfg(target_os = "unknown")]
mod browser;
#[cfg(not(target_os = "unknown"))]
mod native;
pub(crate) mod signal_counts;
mod stamp;

pub(crate) use self::alarms::{Alarms, ExecutorTimer, TimerId, wake_all};
#[cfg(target_os = "unknown")]
pub use self::browser::*;
#[cfg(not(target_os = "unknown"))]
pub use self::native::*;
pub(crate) use self::stamp::Stamp;
