//! Structured concurrency for Rust.

mod draw;
mod label;
mod record;

pub use record::{Dropped, RecordedTree, Recording};
