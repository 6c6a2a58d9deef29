//! The first arm holds its borrow while later ones are made (rule 24).

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    all!(|| drop(spawn!(|| text.len())), {
        drop(text);
        load(1)
    })?;
    Ok(())
}

fn main() {}
