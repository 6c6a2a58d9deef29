//! Independent mistakes are reported together.

#[shajara::main]
async fn main<T>(arguments: Vec<String>) {}
