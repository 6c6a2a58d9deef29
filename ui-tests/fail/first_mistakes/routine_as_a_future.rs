//! Async code cannot await a routine. With `async`, as rustc suggests, it can.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> u32 {
    id
}

async fn example() -> u32 {
    load(1).await
}

fn main() {}
