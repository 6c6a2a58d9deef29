//! Clocks, timers and timeouts.

mod clocks;
mod shared_interval;
mod timeouts;
