//! The parts that need threads or an operating system.
//!
//! `browser` has a stand-in for each module that portable code uses.

// The modules, from the bottom up. Each imports only those before it, and never through this file.
pub(crate) mod test_state;

pub(crate) mod run_state;

pub(crate) mod ambient;

pub(crate) mod own_runtime;

mod stranded;

pub(crate) mod background;

pub(crate) mod home;

pub(crate) mod at_exit;
