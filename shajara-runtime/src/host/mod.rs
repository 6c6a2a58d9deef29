//! The layer that hosts trees: it connects them to executors, threads, signals and tests.
//!
//! Every tree that starts here is driven until it converges, even if its future is dropped (rule
//! 23).

#![deny(clippy::mem_forget)]

// On every platform.
mod async_routine;
mod flow_stream;
mod launch;
mod launched;
#[cfg(feature = "tower")]
mod layer;
mod local;
mod recording;
mod request;
mod root;
mod runtime;
mod scope;
mod scope_shard;
mod supervisor;
mod test_options;

// Where there are threads.
#[cfg(not(target_os = "unknown"))]
mod ambient;
#[cfg(not(target_os = "unknown"))]
mod background;
#[cfg(not(target_os = "unknown"))]
mod batch;
#[cfg(not(target_os = "unknown"))]
mod blocking;
#[cfg(not(target_os = "unknown"))]
mod executor;
#[cfg(not(target_os = "unknown"))]
mod exit;
#[cfg(not(target_os = "unknown"))]
mod home;
#[cfg(all(feature = "tokio", not(target_os = "unknown")))]
mod last_runtime;
#[cfg(not(target_os = "unknown"))]
mod main;
#[cfg(not(target_os = "unknown"))]
mod parallel;
#[cfg(not(target_os = "unknown"))]
mod patience;
#[cfg(not(target_os = "unknown"))]
mod pools;
#[cfg(not(target_os = "unknown"))]
mod run;
#[cfg(not(target_os = "unknown"))]
mod run_state;
#[cfg(not(target_os = "unknown"))]
mod shutdown_signal;
#[cfg(not(target_os = "unknown"))]
mod signals;
#[cfg(not(target_os = "unknown"))]
mod stranded;
#[cfg(not(target_os = "unknown"))]
mod subtrees;
#[cfg(not(target_os = "unknown"))]
mod test;
#[cfg(not(target_os = "unknown"))]
mod test_state;
#[cfg(all(feature = "tokio", not(target_os = "unknown")))]
mod tokio_runtime;
#[cfg(all(feature = "tokio", not(target_os = "unknown")))]
mod writes;

// In a browser, in their place.
#[cfg(target_os = "unknown")]
mod browser;
#[cfg(target_os = "unknown")]
use self::browser::{ambient, background, home, patience, stranded};

pub use self::async_routine::{AsyncRoutine, ByDisplay, ByError, ByKind, Describe, async_routine};
#[cfg(target_os = "unknown")]
pub use self::browser::unavailable::*;
pub use self::launch::{Launch, launch};
#[cfg(feature = "tower")]
pub use self::layer::{ScopeLayer, Scoped, ScopedBody, ScopedFuture};
pub use self::local::{LocalLaunch, launch_local};
#[cfg(feature = "record")]
pub use self::recording::{recording, start_recording, stop_recording};
pub use self::root::RootOutput;
pub use self::runtime::Runtime;
pub use self::scope::Scope;
pub use self::test_options::TestOptions;
#[cfg(not(target_os = "unknown"))]
pub use self::{
    blocking::{abandonable, blocking},
    home::set_local_spawner,
    main::main,
    parallel::parallel,
    pools::HasPool,
    run::run,
    shutdown_signal::{ShutdownSignal, shutdown_signal},
    subtrees::{on_cores, on_workers},
    test::test,
};
