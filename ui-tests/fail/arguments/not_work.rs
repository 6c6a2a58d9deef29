//! A value or a function is not work.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    branch!(42)?;
    spawn!(load);
    Ok(())
}

fn main() {}
