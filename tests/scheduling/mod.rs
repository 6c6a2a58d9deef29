//! Which process is polled next, within a tree and beside its host's other tasks.

mod fairness;
mod order;
mod schedulers;
