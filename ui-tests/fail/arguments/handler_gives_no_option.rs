//! A handler gives `Ok(Some(..))` or `Ok(None)` (rule 22).

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    guard!(|_error| Ok(1), load(1))?;
    Ok(())
}

fn main() {}
