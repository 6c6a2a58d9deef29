//! The arguments of the primitives that make and read flows.

use shajara::prelude::*;

#[routine(yields = u32)]
fn numbers() {
    emit!(1);
}

#[routine]
fn mistakes() {
    _ = map!([1], |number| number);
    _ = map!([1], limit = 1, ordered, |number| number);
    _ = consume!(numbers());
    _ = consume!(numbers(), || ());
    _ = flow!(numbers());
}

fn main() {}
