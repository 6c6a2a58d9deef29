//! Work is gone when its value arrives (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    branch!(|| {
        let text = String::new();
        text.as_str()
    })?;
    Ok(())
}

fn main() {}
