//! `keep` is an option of some primitives, in one place.

use shajara::prelude::*;

#[routine(yields = u32)]
fn numbers() {
    emit!(1);
}

#[routine]
fn not_taken() {
    spawn!(keep, || ());
    _ = parallel!(keep, || ());
    _ = consume!(numbers(), keep, |_items| ());
    _ = map!([1], limit = 1, keep, |number| number);
}

#[routine]
fn misplaced() {
    _ = timeout!(1s, "name", keep, || ());
    _ = all!(|| (), keep, || ());
}

fn main() {}
