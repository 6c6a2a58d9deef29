//! The futures through which async code runs a tree: `launch`, async routines, `Scope` and its layer.

mod async_routine;
mod flow_stream;
pub(super) mod inherit;
mod launch;
#[cfg(feature = "tower")]
mod layer;
pub(super) mod local;
pub(super) mod root;
mod scope;

pub use self::async_routine::{
    AsyncCall, AsyncRoutine, ByDisplay, ByError, ByKind, Describe, async_routine,
};
pub use self::launch::{Launch, launch, start};
#[cfg(feature = "tower")]
pub use self::layer::{ScopeLayer, Scoped, ScopedBody, ScopedFuture};
pub use self::local::{LocalLaunch, launch_local};
pub use self::root::RootOutput;
pub use self::scope::Scope;
