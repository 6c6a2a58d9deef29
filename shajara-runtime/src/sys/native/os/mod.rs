//! The calls to the operating system that the standard library does not offer.
//!
//! This is the only `unsafe` code outside the kernel. No function that it exports has a condition for
//! its callers to keep.

#![allow(unsafe_code)]

mod program;
pub(crate) mod signals;
#[cfg(all(feature = "tokio", any(unix, windows), not(shajara_shuttle)))]
pub(crate) mod stdin;

pub(crate) use self::program::{at_exit, exit_at_once, stack_limit};
