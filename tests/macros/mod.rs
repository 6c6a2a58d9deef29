//! What the macros make of ordinary Rust: signatures, control flow around `defer!`, and inference.

mod awaiting;
mod boxed;
mod control_flow;
mod conversions;
mod flow_signatures;
mod frames;
mod hygiene;
mod inference;
mod instrument;
mod opening_defers;
mod other_macros;
mod refusals;
mod send;
mod signatures;
mod waits;
