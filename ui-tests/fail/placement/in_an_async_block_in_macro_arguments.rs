//! Nor can an `async` block hide in a macro's arguments (rule 26).

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    let _ = vec![async { call!(load(1)) }];
    Ok(())
}

fn main() {}
