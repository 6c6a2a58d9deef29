//! What drives a tree: a launch, tokio, or a program's `main`.

mod assumptions;
mod async_routines;
mod bound_values;
mod drain;
mod exit;
mod launch;
mod launch_scope;
mod local;
mod owners;
mod parents;
mod random;
mod signals;
mod started;
mod tests;
mod thin;
mod tokio_inside;
