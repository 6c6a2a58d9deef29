//! Async code can neither await a routine nor take one as a handler.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> u32 {
    id
}

async fn example() -> u32 {
    load(1).await
}

fn main() {}
