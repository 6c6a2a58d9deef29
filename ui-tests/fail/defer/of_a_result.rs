//! The error of a cleanup cannot be dropped unseen (rule 17).

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    defer!(call!(load(1)).map(drop));
    Ok(())
}

fn main() {}
