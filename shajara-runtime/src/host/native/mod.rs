//! The parts of the host that need threads or an operating system.
//!
//! `browser` has a stand-in for each module that the rest of the host can see.

pub(super) mod ambient;
pub(super) mod background;
mod batch;
mod blocking;
mod executor;
mod exit;
pub(super) mod home;
#[cfg(feature = "tokio")]
mod last_runtime;
mod main;
mod parallel;
pub(super) mod patience;
mod pools;
mod run;
mod run_state;
mod shutdown_signal;
mod signals;
pub(super) mod stranded;
mod subtrees;
mod test;
mod test_state;
#[cfg(feature = "tokio")]
mod tokio_runtime;
#[cfg(feature = "tokio")]
mod writes;

pub use self::blocking::{abandonable, blocking};
pub use self::home::set_local_spawner;
pub use self::main::main;
pub use self::parallel::parallel;
pub use self::pools::HasPool;
pub use self::run::run;
pub use self::shutdown_signal::{ShutdownSignal, shutdown_signal};
pub use self::subtrees::{on_cores, on_workers};
pub use self::test::test;
