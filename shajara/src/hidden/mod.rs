//! All that expansions name, as `shajara::__private`. None of it is public API, and the promise
//! that safe code causes no undefined behaviour does not cover code that uses it.

mod async_routine;
mod block_value;
mod discarded;
mod exit;
mod job;
mod kind;
mod never_run;
mod output;
mod probe;
mod wait;

pub use core::clone::Clone;
pub use core::ops::ControlFlow;
pub use core::option::Option::{None, Some};
pub use core::result::Result::{Err, Ok};
// A crate can give the name `core` to another, whose `pin!` would be handed a frame.
pub use core::pin::pin;

pub use shajara_runtime::hidden::*;

pub use self::async_routine::{launch_body, output_of};
pub use self::block_value::block_value;
pub use self::discarded::discarded;
pub use self::exit::{ensured, given, tried};
pub use self::job::{Carrier, abandoned_job, emitters, entry, job, opaque_flow, routine, work};
pub use self::never_run::value;
pub use self::output::{Ret, never, nothing, taken, type_of, value_defaults_to};
pub use self::probe::Inferred;
pub use self::wait::wait;
pub use shajara_macros::{contents, misplaced, misplaced_emit};
