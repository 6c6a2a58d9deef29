//! The item belongs to the entry (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    each!([String::new()], |text| {
        spawn!(|| text.len());
    })?;
    Ok(())
}

fn main() {}
