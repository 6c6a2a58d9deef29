//! The parts that need threads or an operating system.
//!
//! `browser` has a stand-in for each module that portable code uses.

pub(crate) mod ambient;
pub(crate) mod at_exit;
pub(crate) mod background;
pub(crate) mod home;
pub(crate) mod own_runtime;
pub(crate) mod run_state;
mod stall;
pub(crate) mod stranded;
pub(crate) mod test_state;
