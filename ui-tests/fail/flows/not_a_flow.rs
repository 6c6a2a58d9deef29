//! Only a flow can be consumed, and a flow cannot be run in any other way.

use shajara::prelude::*;

#[routine(yields = u32)]
fn numbers() {
    emit!(1);
}

#[routine]
fn consumes_an_array() {
    _ = consume!([1, 2], |_items| ());
}

#[routine]
fn awaits() {
    numbers().await;
}

#[routine]
fn calls() {
    call!(numbers());
}

#[routine]
fn as_work() {
    _ = branch!(numbers());
}

fn main() {}
