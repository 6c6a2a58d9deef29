//! Seeing what a tree does: recordings, snapshots and `tracing` spans.

mod counters;
mod recording;
mod snapshots;
mod spans;
