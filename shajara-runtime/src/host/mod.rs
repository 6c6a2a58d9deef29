//! The layer that hosts trees: it connects them to executors, threads, signals and tests.
//!
//! Every tree that starts here is driven until it converges, even if its future is dropped (rule
//! 23).

#![deny(clippy::mem_forget)]

mod ambient;
mod background;
mod blocking;
mod cleanups;
mod exit;
mod flow_stream;
#[cfg(feature = "tokio")]
mod last_runtime;
mod launch;
mod main;
mod parallel;
mod recording;
mod root;
mod run;
mod scope;
mod shutdown_signal;
mod signals;
mod stranded;
mod test;
#[cfg(feature = "tokio")]
mod tokio_runtime;
#[cfg(feature = "tokio")]
mod writes;

pub use self::blocking::{abandonable, blocking};
pub use self::launch::{Launch, launch};
pub use self::main::main;
pub use self::parallel::parallel;
pub use self::root::RootOutput;
pub use self::run::{Runtime, run};
pub use self::scope::Scope;
pub use self::shutdown_signal::{ShutdownSignal, shutdown_signal};
pub use self::test::{TestOptions, test};
