//! What nearly every file that uses shajara needs: `use shajara::prelude::*;`.
//!
//! [`main`](crate::main) and [`test`](crate::test) are left out, so that `#[test]` keeps its
//! meaning.

// Found only where no frame defines this name, to say that the primitive needs a routine.
#[doc(hidden)]
pub use shajara_macros::misplaced as __shajara_primitive_outside_a_routine;

#[doc(no_inline)]
pub use crate::{
    BoxError, ContextKey, Result, Routine, ScopeError, all, any, autonomy, bind, blocking, branch,
    call, cancel, cancel_signal, cede, channel, daemon, defer, each, future, guard, here,
    interruptible, interval, lookup, now, parallel, race, resource, resumable, routine, shield,
    sleep, snapshot, spawn, timeout, timer, unbind, work,
};
