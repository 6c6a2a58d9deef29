//! What the host needs of the executors that poll its trees: tokio's runtimes, and shajara's own pools.
//!
//! This folder knows nothing of launches or runs.

pub(super) mod pools;
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
mod with_tokio;
#[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
mod without_tokio;

#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
pub(super) use self::with_tokio::*;
#[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
pub(super) use self::without_tokio::*;

/// What a wait for tokio's blocking pool does about the pool's reads of standard input.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StdinReads {
    /// They find the end of the file.
    End,
    Wait,
}
