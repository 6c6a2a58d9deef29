//! Seeing what a tree does: recordings, snapshots and `tracing` spans.

mod recording;
mod snapshots;
mod spans;
