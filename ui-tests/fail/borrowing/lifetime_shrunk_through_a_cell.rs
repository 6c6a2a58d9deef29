//! A process cannot be handed a shorter borrow later (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let slot = std::cell::Cell::new("");
    branch!(|| {
        spawn!(|| {
            cede!();
            slot.get().len()
        });
        let text = String::new();
        slot.set(&text);
    })?;
    Ok(())
}

fn main() {}
