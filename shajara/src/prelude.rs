//! What nearly every file that uses shajara needs: `use shajara::prelude::*;`.
//!
//! [`main`](crate::main) and [`test`](crate::test) are left out, so that `#[test]` keeps its
//! meaning.

// How expansions reach shajara from a crate that has it only through another.
#[doc(hidden)]
pub use crate::__shajara;
// Found only where no frame defines this name, to say that the primitive needs a routine.
#[doc(hidden)]
pub use shajara_macros::misplaced as __shajara_primitive_outside_a_routine;

// Likewise, found only outside a flow.
#[doc(hidden)]
pub use shajara_macros::misplaced_emit as __shajara_emit_outside_a_flow;

#[doc(no_inline)]
pub use crate::{
    BoxError, ContextKey, Flow, Result, Routine, ScopeError, all, any, autonomy, bind, blocking,
    branch, call, cancel, cancel_signal, cede, consume, daemon, deadline, defer, each, emit, flow,
    future, guard, here, interruptible, interval, lookup, map, now, parallel, race, resource,
    resumable, retry, routine, serve, shield, sleep, snapshot, spawn, timeout, timer, unbind, work,
};
// From the root, this name would bring the function `channel` too.
#[doc(no_inline)]
pub use crate::macros::channel;
