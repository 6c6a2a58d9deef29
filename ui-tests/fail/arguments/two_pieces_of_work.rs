//! What stands before work is its name.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    branch!(load(1), load(2))?;
    Ok(())
}

fn main() {}
