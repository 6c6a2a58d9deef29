//! Cancellation: how it spreads, what it waits for, and when it stops waiting.

mod cleanup;
mod exits;
mod grace;
mod losses;
mod spreading;
