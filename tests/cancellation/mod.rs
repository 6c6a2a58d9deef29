//! Cancellation: how it spreads, what it waits for, and when it stops waiting.

mod cleanup;
mod commits;
mod exits;
mod grace;
mod launches;
mod losses;
mod spreading;
