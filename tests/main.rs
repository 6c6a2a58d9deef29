//! The behaviour of shajara, through its public API. Each module takes one topic.

mod exploration;
mod macros;
mod recording;
mod shared_interval;
mod snapshots;
mod soundness;
