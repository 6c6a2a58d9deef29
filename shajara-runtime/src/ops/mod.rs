//! The primitives, built on the kernel's operations, with the counters and the kinds of a `Result`.
//!
//! Handles, such as channels and promises, are ordinary futures and values that work from any
//! thread (rules 19 and 20). Each handle changes its state under its own lock. Waking a waker or
//! dropping a value can run user code, so both happen only after unlocking.

#![deny(clippy::mem_forget)]

/// Implements `Debug` as `Name { .. }`, without requiring `T: Debug`.
macro_rules! opaque_debug {
    ($name:ident<$($lifetime:lifetime,)? T>) => {
        impl<T> std::fmt::Debug for $name<$($lifetime,)? T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

mod block_on;
mod branch;
mod channel;
mod combinators;
mod context;
mod counters;
mod current;
mod fair_lock;
mod flow;
mod here;
mod instrument;
mod interval;
mod operand;
mod own_error;
mod process;
mod promise;
mod recover;
mod resource;
mod result_kinds;
mod retry;
mod signal;
mod sleep;
mod timer;
pub(crate) mod unowned;
mod way_out;

pub(crate) use self::block_on::interruptible_by;
pub use self::branch::{autonomy, branch, cancel, interruptible, shield, timeout};
pub use self::channel::{
    Receiver, Receiving, RecvError, SendError, Sender, Sending, TryRecvError, TrySendError, channel,
};
#[cfg(target_os = "unknown")]
pub(crate) use self::combinators::ArmSet;
pub(crate) use self::combinators::{ArmResult, Arms, NextItem, SourceKind, WakeOn};
pub use self::combinators::{IsIterator, IsStream, Items, all, any, each, in_tree, race, serve};
pub use self::context::{ContextKey, bind, lookup, unbind};
pub use self::counters::{Counters, counters};
pub(crate) use self::current::{ProcessView, bindings, cleanup_depth, clock};
pub use self::flow::{
    BoxFlow, Emitter, Flow, FlowItems, FlowStream, IsFlow, LocalBoxFlow, connect, consume, emit,
    flow, map,
};
pub(crate) use self::flow::{LaunchedFlow, Source, StreamState, StreamedFlow, run_source};
pub use self::here::{Here, here, snapshot};
pub use self::instrument::in_span;
pub use self::interval::{Interval, interval};
pub use self::operand::{Operand, waiting};
pub use self::own_error::OwnError;
pub use self::process::{Process, daemon, spawn};
pub use self::promise::{Promise, PromiseError, Settle, promise};
pub use self::recover::{guard, resumable};
pub use self::resource::{Provider, Resource, provider, resource};
pub use self::result_kinds::{
    Chained, Concrete, Convertible, Debugged, Fallible, Opaque, holds_err,
};
pub use self::retry::{retry, unless_cleanup_failed};
pub(crate) use self::signal::current_signal;
pub use self::signal::{CancelSignal, cancel_signal};
pub use self::sleep::{cede, deadline, sleep};
pub use self::timer::{Timer, timer};
pub use self::way_out::note_exit;
pub(crate) use self::way_out::take_exit_of_thread;
