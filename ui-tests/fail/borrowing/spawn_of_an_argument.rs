//! The scope may outlive the routine's arguments (rule 24).

use shajara::prelude::*;

#[routine]
fn example(text: &str) {
    spawn!(move || text.len());
}

fn main() {}
