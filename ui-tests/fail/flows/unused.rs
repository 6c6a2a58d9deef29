//! A flow that is never read warns.

#![deny(unused_must_use)]

use shajara::prelude::*;

#[routine(yields = u32)]
fn numbers() {
    emit!(1);
}

#[routine(boxed, yields = u32)]
fn boxed() {
    emit!(1);
}

fn unused() {
    numbers();
    boxed();
    flow!(|| emit!(1));
    map!([1], limit = 1, |number| number);
}

fn main() {}
