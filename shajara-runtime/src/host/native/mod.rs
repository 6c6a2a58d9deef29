//! The parts of the host that need threads or an operating system.
//!
//! `browser` has a stand-in for each module that the rest of the host can see.

pub(super) mod ambient;
pub(super) mod background;
mod batch;
mod blocking;
mod ctrl_c;
mod executor;
pub(super) mod exit;
mod explore;
pub(super) mod home;
mod main;
mod parallel;
mod pools;
mod run;
mod run_state;
mod shutdown_signal;
mod signals;
mod stall;
pub(super) mod stranded;
mod subtrees;
mod test;
mod test_state;
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
mod tokio_runtime;
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
mod tokio_time;
#[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
mod without_tokio;

#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
use self::tokio_runtime as runtimes;
#[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
use self::without_tokio as runtimes;

pub use self::blocking::{abandonable, blocking};
pub use self::ctrl_c::{CtrlC, ctrl_c};
pub use self::exit::exit;
pub use self::home::set_local_spawner;
pub use self::main::main;
pub use self::parallel::parallel;
pub use self::pools::HasPool;
pub use self::run::run;
pub use self::shutdown_signal::{ShutdownSignal, shutdown_signal};
pub use self::subtrees::{on_cores, on_workers};
pub use self::test::test;
