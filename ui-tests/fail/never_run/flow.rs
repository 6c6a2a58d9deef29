//! A flow that nothing reads is refused as the value of work, and warns if unused (rule 27).

use shajara::prelude::*;

#[routine(yields = u32)]
fn numbers() {
    emit!(1);
}

#[routine]
fn gives_a_flow() {
    _ = branch!(|| numbers());
}

#[routine]
fn gives_a_map() {
    _ = timeout!(1s, || map!([1], limit = 1, |number| number));
}

fn main() {}
