//! Clocks, timers and timeouts.

mod clocks;
mod deadline;
mod shared_interval;
mod timeouts;
