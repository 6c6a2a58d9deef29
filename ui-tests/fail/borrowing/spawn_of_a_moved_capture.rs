//! What the entry captures by value, it drops (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    branch!(move || {
        spawn!(|| text.len());
    })?;
    Ok(())
}

fn main() {}
