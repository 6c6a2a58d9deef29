//! Nothing waits for an abandoned closure (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    blocking!(abandon, || text.len())?;
    Ok(())
}

fn main() {}
