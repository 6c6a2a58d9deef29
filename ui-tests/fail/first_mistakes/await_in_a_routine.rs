//! In a routine, an `.await` of another is told of `call!`, also in an assertion.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> u32 {
    id
}

#[routine]
fn example() {
    let _ = load(1).await;
    assert_eq!(load(2).await, 2);
}

fn main() {}
