//! An error that docs/compile-errors.md explains.

use shajara::prelude::*;
#[routine]
fn announce(name: &str) {
    spawn!(move || println!("{name}"));
}

fn main() {}
