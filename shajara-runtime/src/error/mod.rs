//! Failures: how they are caught, gathered, merged and shown.
//!
//! A failure starts as a [`RawFailure`]. A scope gathers its raw failures into an
//! [`ErrorNode`](node::ErrorNode), and a node that is passed up becomes one raw failure of the
//! parent. So passing an error up takes constant time, and the list of [`Failure`]s with their
//! traces is built only on request.

mod description;
mod errors;
mod hook;
mod node;
mod own;
mod panic;
mod partial_trace;
mod raw_failure;
mod scope_error;
mod trace;
mod unread;

pub(crate) use self::description::{FailureDescription, Identity, NO_TEXT, messages_of};
pub(crate) use self::errors::Interrupted;
pub use self::errors::{Canceled, GraceExpired, Panicked, TimedOut};
pub use self::hook::set_report_hook;
pub(crate) use self::hook::{call_out, on_default_report, on_each_report, report};
pub(crate) use self::node::{NodeItem, Notes, StopReason};
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
pub(crate) use self::panic::on_panic;
pub(crate) use self::panic::{Panic, catch, catch_drop, note_panic_locations};
pub(crate) use self::partial_trace::{LeftBy, PartialTrace, Place, Provenance, Stop};
pub use self::raw_failure::RawFailure;
pub use self::scope_error::ScopeError;
pub use self::trace::Failure;

/// Any error that can cross threads.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A `Result` whose error is a [`BoxError`] unless another is named.
pub type Result<T, E = BoxError> = std::result::Result<T, E>;

/// How a scope converged, apart from the value of its entry.
pub(crate) type Outcome = Result<(), ScopeError>;
