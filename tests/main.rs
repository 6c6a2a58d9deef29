//! The behaviour of shajara, through its public API. Each module takes one topic.

mod blocking;
mod error_crates;
mod exploration;
mod fairness;
mod hosts;
mod launch;
mod launch_scope;
mod macros;
mod parallel;
mod pools;
mod recording;
mod shared_interval;
mod signals;
mod snapshots;
mod soundness;
mod spans;
mod tokio_inside;
