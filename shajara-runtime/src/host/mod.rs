//! The layer that hosts trees: it connects them to executors, threads, signals and tests.
//!
//! Every tree that starts here is driven until it converges, even if its future is dropped (rule
//! 23).

#![deny(clippy::mem_forget)]

mod ambient;
mod async_routine;
mod background;
mod batch;
mod blocking;
mod executor;
mod exit;
mod flow_stream;
#[cfg(feature = "tokio")]
mod last_runtime;
mod launch;
mod launched;
#[cfg(feature = "tower")]
mod layer;
mod main;
mod parallel;
mod patience;
mod pools;
mod recording;
mod request;
mod root;
mod run;
mod run_state;
mod scope;
mod scope_shard;
mod shutdown_signal;
mod signals;
mod stranded;
mod subtrees;
mod supervisor;
mod test;
mod test_state;
#[cfg(feature = "tokio")]
mod tokio_runtime;
#[cfg(feature = "tokio")]
mod writes;

pub use self::async_routine::{AsyncRoutine, ByDisplay, ByError, ByKind, Describe, async_routine};
pub use self::blocking::{abandonable, blocking};
pub use self::launch::{Launch, launch};
#[cfg(feature = "tower")]
pub use self::layer::{ScopeLayer, Scoped, ScopedBody, ScopedFuture};
pub use self::main::main;
pub use self::parallel::parallel;
#[cfg(feature = "record")]
pub use self::recording::{recording, start_recording, stop_recording};
pub use self::root::RootOutput;
pub use self::run::{Runtime, run};
pub use self::scope::Scope;
pub use self::shutdown_signal::{ShutdownSignal, shutdown_signal};
pub use self::subtrees::{on_cores, on_workers};
pub use self::test::{TestOptions, test};
