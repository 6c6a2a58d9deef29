//! Work that a process gives to other threads, and waits for: `blocking!`, `parallel!` and parallel arms.

mod arms;
mod batch;
mod blocking;
mod parallel;

pub use self::arms::{on_cores, on_workers};
pub use self::blocking::{HasPool, abandonable, blocking};
pub use self::parallel::parallel;
