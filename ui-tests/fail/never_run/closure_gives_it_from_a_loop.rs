//! Only the last expression of closure work, or a `return`, runs its value (rule 27).

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> u32 {
    id
}

#[routine]
fn example() -> Result<()> {
    branch!(|| loop {
        break load(1);
    })?;
    Ok(())
}

fn main() {}
