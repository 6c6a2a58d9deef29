//! Clocks, timers and timeouts.

mod clocks;
mod deadline;
mod outside;
mod shared_interval;
mod timeouts;
