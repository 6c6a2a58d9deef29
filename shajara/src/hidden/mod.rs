//! All that expansions name, as `shajara::__private`. None of it is public API, and the promise
//! that safe code causes no undefined behaviour does not cover code that uses it.

mod async_routine;
mod discarded;
mod exit;
mod job;
mod kind;
mod never_run;
mod opaque;
mod output;
mod probe;
mod shared;
mod tail;
mod wait;

pub use core::clone::Clone;
pub use core::convert::identity;
pub use core::ops::ControlFlow;
pub use core::option::Option::{None, Some};
pub use core::result::Result::{Err, Ok};
// A crate can give the name `core` to another, whose `pin!` would be handed a frame.
pub use core::pin::pin;

pub use shajara_runtime::hidden::*;

#[expect(deprecated)]
pub use self::async_routine::handler_without_async;
pub use self::async_routine::{async_call, output_of};
pub use self::discarded::discarded;
pub use self::exit::{
    can_fail, ensured, error_of, given, of_variable, passed, scoped, sent, tried,
};
pub use self::job::{
    Carrier, abandoned_job, count, emitters, entry, job, opaque_flow, owned, routine, work,
};
pub use self::never_run::value;
pub use self::output::{
    Inferring, Never, Ret, any_value, never, nothing, taken, type_of, value_of,
};
pub use self::probe::Inferred;
pub use self::shared::{for_errors, for_items, handler, substitute};
pub use self::tail::{Tail, ToRun, into_value, is_work, pick_site, tail, type_named};
pub use self::wait::{AwaitedInEditor, called, operand, wait};
pub use crate::__borrowing_routine as borrowing_routine;
pub use shajara_macros::{
    awaited, contents, finish_async, for_dyn_write_routine_boxed, misplaced, misplaced_emit, reach,
    to_borrow_spawn_inside_a_branch,
};
