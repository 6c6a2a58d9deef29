//! Clocks, timers and timeouts.

mod clocks;
mod deadline;
mod outside;
mod paused;
mod shared_interval;
mod stalls;
mod timeouts;
