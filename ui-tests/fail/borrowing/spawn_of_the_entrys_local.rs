//! The entry may end before what it spawned (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    branch!(|| {
        let text = String::new();
        spawn!(|| text.len());
    })?;
    Ok(())
}

fn main() {}
