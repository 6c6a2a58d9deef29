//! Arguments are separated by commas.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    timeout!(1s load(1))?;
    Ok(())
}

fn main() {}
