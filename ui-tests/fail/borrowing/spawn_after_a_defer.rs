//! `defer!` opens no scope (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    defer!(cede!());
    spawn!(|| text.len());
    Ok(())
}

fn main() {}
