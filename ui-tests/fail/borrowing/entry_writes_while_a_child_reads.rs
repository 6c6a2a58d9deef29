//! The borrow lasts until the scope converges, though the entry ends first (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let mut text = String::new();
    branch!(|| {
        spawn!(|| text.len());
        text.clear();
    })?;
    Ok(())
}

fn main() {}
