//! A routine as cleanup would never run (rule 27).

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    defer!(load(1));
    Ok(())
}

fn main() {}
