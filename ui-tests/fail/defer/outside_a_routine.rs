//! `defer!` needs a routine around it.

use shajara::prelude::*;

fn plain() {
    defer!(println!("bye"));
}

fn main() {}
