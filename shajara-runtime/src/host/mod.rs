//! The layer that hosts trees: it connects them to executors, threads, signals and tests.
//!
//! Every tree that starts here is driven until it converges, even if its future is dropped (rule
//! 23).

#![deny(clippy::mem_forget)]

mod async_routine;
#[cfg(target_os = "unknown")]
mod browser;
mod current;
mod flow_stream;
mod inherit;
mod launch;
mod launched;
#[cfg(feature = "tower")]
mod layer;
mod local;
#[cfg(not(target_os = "unknown"))]
mod native;
mod now;
mod owner;
mod real_alarm;
mod recording;
mod request;
mod root;
mod runtime;
mod scope;
mod scope_state;
mod stalled;
mod supervisor;
mod task;
mod test_options;
mod watchdog;

#[cfg(target_os = "unknown")]
use self::browser as platform;
#[cfg(not(target_os = "unknown"))]
use self::native as platform;
use self::platform::{ambient, background, home, stranded};

pub use self::async_routine::{
    AsyncCall, AsyncRoutine, ByDisplay, ByError, ByKind, Describe, async_routine,
};
#[cfg(target_os = "unknown")]
pub use self::browser::unavailable::*;
pub use self::launch::{Launch, launch, start};
#[cfg(feature = "tower")]
pub use self::layer::{ScopeLayer, Scoped, ScopedBody, ScopedFuture};
pub use self::local::{LocalLaunch, launch_local};
#[cfg(not(target_os = "unknown"))]
pub use self::native::*;
pub use self::now::now;
#[cfg(feature = "record")]
pub use self::recording::{recording, start_recording, stop_recording};
pub use self::root::RootOutput;
pub use self::runtime::Runtime;
pub use self::scope::Scope;
pub use self::stalled::Stalled;
pub use self::test_options::TestOptions;
