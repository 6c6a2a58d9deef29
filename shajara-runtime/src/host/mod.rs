//! The layer that hosts trees: it connects them to executors, threads, signals and tests.
//!
//! Every tree that starts here is driven until it converges, even if its future is dropped (rule
//! 23).

#![deny(clippy::mem_forget)]

// The folders, from the bottom up. Each imports only those before it, and never through this file.
#[cfg(not(target_os = "unknown"))]
mod executors;

mod lifecycle;

mod launches;

#[cfg(not(target_os = "unknown"))]
mod threads;

mod runs;

#[cfg(not(target_os = "unknown"))]
mod program;

mod testing;

#[cfg(target_os = "unknown")]
mod browser;

#[cfg(target_os = "unknown")]
pub use self::browser::*;
pub use self::launches::*;
pub use self::lifecycle::now;
#[cfg(feature = "record")]
pub use self::lifecycle::recording::{recording, start_recording, stop_recording};
#[cfg(not(target_os = "unknown"))]
pub use self::lifecycle::set_local_spawner;
#[cfg(not(target_os = "unknown"))]
pub use self::program::*;
pub use self::runs::*;
pub use self::testing::*;
#[cfg(not(target_os = "unknown"))]
pub use self::threads::*;
