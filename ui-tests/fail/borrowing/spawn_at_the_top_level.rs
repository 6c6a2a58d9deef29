//! The scope may outlive the routine (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    spawn!(|| text.len());
    Ok(())
}

fn main() {}
