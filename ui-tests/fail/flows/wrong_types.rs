//! A flow emits items of one type, and returns none of them.

use shajara::prelude::*;

#[routine(yields = u32)]
fn wrong_item() {
    emit!("one");
}

#[routine(yields = u32)]
fn returns_a_value() -> Result<u32> {
    Ok(1)
}

#[routine(yields = u32)]
fn ends_with_a_value() {
    1
}

fn closure_returns_a_value() -> impl Flow<Item = u32> {
    flow!(|| {
        emit!(1);
        2_u32
    })
}

fn main() {}
