//! Runs: a tree with a clock of its own, which is watched for stalls and ends the launches that began in it.

#[cfg(not(target_os = "unknown"))]
pub(super) mod native;
mod real_alarm;
pub(super) mod runtime;
mod stalled;
mod supervisor;
mod timekeeper;
mod watchdog;

#[cfg(not(target_os = "unknown"))]
pub use self::native::run::run;
pub use self::runtime::Runtime;
pub use self::stalled::Stalled;
