//! What drives a tree: a launch, tokio, or a program's `main`.

mod async_routines;
mod drain;
mod exit;
mod launch;
mod launch_scope;
mod local;
mod parents;
mod signals;
mod tests;
mod tokio_inside;
