//! Handles: ordinary futures and values that work from any thread (rules 19 and 20).
//!
//! A process's handle meets it through one atomic word. Each of the others changes its state under
//! its own lock, and wakes or drops things only after letting go.

mod channel;
mod latch;
mod owner;
mod process;
mod promise;
mod signal;
mod turnstile;
mod wait_list;

pub use channel::{
    Receiver, Receiving, RecvError, SendError, Sender, Sending, TryRecvError, TrySendError, channel,
};
pub(crate) use latch::{Latch, Wait};
pub(crate) use owner::Owner;
pub(crate) use process::Switch;
pub use process::{Process, Spawned, daemon, spawn};
pub use promise::{Promise, PromiseError, Settle, promise};
pub use signal::{CancelSignal, cancel_signal};
pub(crate) use turnstile::Turnstile;

/// Waits on a plain thread.
#[track_caller]
fn block_on<T>(method: &str, future: impl Future<Output = T>) -> T {
    assert!(
        crate::raw::with_tree(|tree| tree.is_none()),
        "`{method}` would block every process of this tree; use `.await` here, or `blocking!`"
    );
    crate::sync::block_on(future)
}
