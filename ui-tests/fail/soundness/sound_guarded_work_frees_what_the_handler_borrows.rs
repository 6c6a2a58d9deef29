//! A handler may be called for as long as its work runs (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    guard!(|_| Ok(Some(text.len())), || drop(text))?;
    Ok(())
}

fn main() {}
