//! The block that prepares a closure ends before the closure runs (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    branch!({
        let text = String::new();
        || text.len()
    })?;
    Ok(())
}

fn main() {}
