//! An error that docs/compile-errors.md explains.

use shajara::prelude::*;
#[routine]
fn gather() -> Vec<u32> {
    let mut found = Vec::new();
    loop {
        defer!(cede!());
        found.push(1);
        if found.len() == 3 {
            return found;
        }
    }
}

fn main() {}
