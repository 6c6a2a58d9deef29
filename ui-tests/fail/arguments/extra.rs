//! An argument too many is underlined.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    cede!(1ms);
    channel!(1, 2);
    branch!(|| 1, || 2)?;
    timeout!(1s, "name", load(1), load(2))?;
    Ok(())
}

fn main() {}
