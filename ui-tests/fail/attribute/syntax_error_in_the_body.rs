//! The function does not vanish for its callers.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> u32 {
    let doubled = id * ;
    doubled
}

#[routine]
fn caller() -> u32 {
    call!(load(1))
}

fn main() {}
