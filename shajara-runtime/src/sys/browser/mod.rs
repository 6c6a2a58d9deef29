//! A JavaScript host: a page, a worker or Node.js. It has one thread, which must never block.

pub(crate) mod executor;
mod timer;

pub use web_time::Instant;

pub(crate) use self::timer::{set_real_alarm, unset_real_alarm};

/// Whether trees move between threads, and [`SendIfThreaded`] is `Send`.
pub(crate) const HAS_THREADS: bool = false;

/// `Send` on other platforms. In a browser every type has it, since no JavaScript value is `Send`.
pub trait SendIfThreaded {}

impl<T: ?Sized> SendIfThreaded for T {}

/// There is no pool whose limit a thread could count against.
pub(crate) enum BlockingGuard {}

impl BlockingGuard {
    pub(crate) fn enter() -> Option<Self> {
        None
    }
}
