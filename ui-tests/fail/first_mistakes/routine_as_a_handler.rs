//! A framework's error does not say that a handler lacks `async`, so the attribute does.

use shajara::prelude::*;

struct Path<T>(T);

fn get<F: Future>(_handler: fn(Path<u32>) -> F) {}

#[routine]
fn show(Path(id): Path<u32>) -> String {
    id.to_string()
}

fn main() {
    get(show);
}
