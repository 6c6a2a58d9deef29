//! A routine is not a future.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    load(1).await?;
    Ok(())
}

fn main() {}
