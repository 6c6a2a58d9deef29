//! The arms of `race!` give one type.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    race!(load(1), || "text")?;
    Ok(())
}

fn main() {}
