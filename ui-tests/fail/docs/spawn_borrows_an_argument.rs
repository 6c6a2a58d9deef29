//! An example of docs/compile-errors.md, with its hidden lines.

use shajara::prelude::*;
#[routine]
fn announce(name: &str) {
    spawn!(move || println!("{name}"));
}

fn main() {}
