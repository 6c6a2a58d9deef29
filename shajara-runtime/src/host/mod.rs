//! Where a tree meets the program around it: executors, threads and signals.

mod alarm;
mod ambient;
mod background;
mod blocking;
mod census;
mod cleanups;
mod driver;
mod exit;
#[cfg(feature = "tokio")]
mod home;
mod hosted;
mod io_check;
mod launch;
mod main;
mod owner;
mod pace;
mod parallel;
mod pool;
#[cfg(feature = "tokio")]
mod reactor;
mod requests;
mod root;
mod run;
mod signals;
mod stranded;
mod syscalls;
mod test;
#[cfg(feature = "tokio")]
mod writes;

pub use blocking::{abandonable, blocking};
pub(crate) use census::Census;
pub(crate) use hosted::Hosted;
pub use launch::{Launch, launch};
pub use main::main;
pub use owner::Scope;
pub use parallel::parallel;
pub(crate) use pool::spawn_thread;
pub use root::RootOutput;
pub use run::{Runtime, run};
pub use signals::{ShutdownSignal, shutdown_signal};
pub use test::{TestOptions, test};
