//! Arms run side by side (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let mut count = 0;
    all!(|| count += 1, || count += 2)?;
    Ok(())
}

fn main() {}
