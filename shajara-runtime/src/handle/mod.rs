//! Handles: ordinary futures and values that work from any thread (rules 19 and 20).
//!
//! A process's handle meets it through one atomic word. Each of the others changes its state under
//! its own lock, and wakes or drops things only after letting go.

mod blocking;
mod channel;
mod latch;
mod owner;
mod process;
mod promise;
mod signal;
mod turnstile;
mod wait_list;

pub(crate) use blocking::interruptible_by;
pub use channel::{
    Receiver, Receiving, RecvError, SendError, Sender, Sending, TryRecvError, TrySendError, channel,
};
pub(crate) use latch::{Latch, Wait};
pub(crate) use owner::Owner;
pub(crate) use process::Switch;
pub use process::{Process, Spawned, daemon, spawn};
pub(crate) use promise::Rejecter;
pub use promise::{Promise, PromiseError, Settle, promise};
pub(crate) use signal::current_signal;
pub use signal::{CancelSignal, cancel_signal};
pub(crate) use turnstile::Turnstile;
