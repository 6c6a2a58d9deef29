//! The macros. Their docs stand on their definitions, where an editor finds them.

#[doc(inline)]
pub use shajara_macros::{
    all, any, autonomy, bind, blocking, branch, call, cancel, cancel_signal, cede, channel,
    consume, daemon, deadline, defer, each, emit, flow, future, guard, here, interruptible,
    interval, lookup, main, map, now, parallel, race, resource, resumable, retry, routine, serve,
    shield, sleep, snapshot, spawn, test, timeout, timer, unbind, work,
};

// How expansions reach shajara from a crate that has it only through another.
#[doc(hidden)]
pub use crate as __shajara;
