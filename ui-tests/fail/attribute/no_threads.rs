//! `main` needs a thread.

#[shajara::main(threads = 0)]
fn main() {}
