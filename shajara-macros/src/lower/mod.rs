//! Turns the body of a routine, or of closure work, into a frame: an `async` block that only the
//! runtime can reach.

pub mod body;
pub mod borrowed;
mod defer;
mod defer_order;
pub mod discard;
pub mod emitter;
pub mod ending;
pub mod exits;
pub mod foreign;
pub mod frame;
pub mod instrument;
mod jumps;
mod known;
pub mod signature;
pub mod tail;
pub mod value_check;
pub mod waits;
mod words;
pub mod work;
pub mod wrap;
