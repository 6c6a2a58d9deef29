//! An async routine is a future, and is awaited.

use shajara::prelude::*;

#[routine]
async fn load(id: u32) -> u32 {
    id
}

#[routine]
fn caller() -> u32 {
    call!(load(1))
}

fn main() {}
