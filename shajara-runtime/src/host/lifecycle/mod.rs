//! Keeps each launch owned, and driven to its end, whatever happens to its future (rule 23).
//!
//! Start with `launched`, which a `thin` launch puts off making. The modules before it hold launches for a
//! run, a thread or the program, and know each only as an [`OwnedLaunch`](owner::OwnedLaunch).

// The modules, from the bottom up. Each imports only those before it, and never through this file.
pub(super) mod task;

pub(super) mod owner;

pub(super) mod current;

pub(super) mod platform;

pub(super) mod recording;

pub(super) mod scope_shared;

pub(super) mod launched;

pub(super) mod thin;

pub(super) mod scope;

mod now;

pub(super) use self::now::clock_in_force;
pub use self::now::now;
#[cfg(not(target_os = "unknown"))]
pub use self::platform::home::set_local_spawner;
