//! Cleanup spawns into the same scope (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    defer!(drop(spawn!(|| text.len())));
    Ok(())
}

fn main() {}
