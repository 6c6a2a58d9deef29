//! Seeing what a tree does: recordings, snapshots and `tracing` spans.
//!
//! `program.rs` is a test program of its own.

mod counters;
mod recording;
mod snapshots;
mod spans;
