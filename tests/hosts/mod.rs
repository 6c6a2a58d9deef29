//! What drives a tree: a launch, tokio, or a program's `main`.

mod exit;
mod launch;
mod launch_scope;
mod signals;
mod tokio_inside;
