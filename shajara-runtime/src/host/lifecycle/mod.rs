//! Keeps each launch owned, and driven to its end, whatever happens to its future (rule 23).
//!
//! Start with `launched`, which a `thin` launch puts off making.
//!
//! These modules refer to each other, because the data does: a launch knows its run,
//! its `Scope` and its thread, and each of those holds its launches so that it can cancel them.

#[cfg(target_os = "unknown")]
mod browser;
pub(super) mod current;
pub(super) mod launched;
#[cfg(not(target_os = "unknown"))]
mod native;
mod now;
pub(super) mod owner;
pub(super) mod recording;
pub(super) mod request;
pub(super) mod scope_state;
pub(super) mod task;
pub(super) mod thin;

#[cfg(target_os = "unknown")]
pub(super) use self::browser::*;
#[cfg(not(target_os = "unknown"))]
pub use self::native::home::set_local_spawner;
#[cfg(not(target_os = "unknown"))]
pub(super) use self::native::*;
pub(super) use self::now::clock_in_force;
pub use self::now::now;
