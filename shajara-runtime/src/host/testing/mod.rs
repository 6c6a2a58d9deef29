//! `#[shajara::test]`, and its exploration of orders and of points of cancellation.

#[cfg(not(target_os = "unknown"))]
mod explore;
pub(super) mod options;
#[cfg(not(target_os = "unknown"))]
mod runner;
#[cfg(not(target_os = "unknown"))]
mod trial;

pub use self::options::TestOptions;
#[cfg(not(target_os = "unknown"))]
pub use self::runner::test;
