//! Items run side by side (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let mut count = 0;
    each!([1, 2], |step| count += step)?;
    Ok(())
}

fn main() {}
