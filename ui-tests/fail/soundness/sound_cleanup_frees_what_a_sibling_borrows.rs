//! An entry's cleanup runs before its siblings have ended (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let mut text = String::new();
    branch!(|| {
        defer!(text.clear());
        spawn!(|| text.len());
    })?;
    Ok(())
}

fn main() {}
