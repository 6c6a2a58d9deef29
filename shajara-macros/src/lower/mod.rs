//! Turns the body of a routine, or of closure work, into a frame: an `async` block that only the
//! runtime can reach.
//!
//! The modules here give the body its shape and its types. [`annotate`] adds all that an editor can do without.

pub mod annotate;
pub mod body;
mod defer;
pub mod emitter;
mod ending;
pub mod frame;
pub mod instrument;
mod jumps;
pub mod known;
pub mod signature;
pub mod tail;
pub mod value_check;
pub mod waits;
pub mod work;
pub mod wrap;
