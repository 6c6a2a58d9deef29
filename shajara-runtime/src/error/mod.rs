//! Failures: how they are caught, gathered, merged and shown.
//!
//! A failure starts as a [`Fault`]. A scope gathers its faults into an [`Account`], and an account
//! that is passed up becomes one fault of the next. So passing up costs the same whatever is
//! passed, and the list of [`Failure`]s with their traces is built only if someone asks for it.

mod account;
mod errors;
mod fault;
mod hook;
mod panic;
mod scope_error;
mod trace;

pub(crate) use account::{Account, Ending, Item};
pub(crate) use errors::Interrupted;
pub use errors::{Canceled, GraceExpired, Panicked, Stalled, TimedOut};
pub use fault::Fault;
pub use hook::set_report_hook;
pub(crate) use hook::{call_out, report};
pub(crate) use panic::{Panic, catch};
pub use scope_error::ScopeError;
pub use trace::Failure;

/// Any error that can cross threads.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A `Result` whose error is a [`BoxError`] unless another is named.
pub type Result<T, E = BoxError> = std::result::Result<T, E>;
