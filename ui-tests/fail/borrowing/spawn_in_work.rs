//! `work!` may be run in any scope (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    call!(work!(|| drop(spawn!(|| text.len()))));
    Ok(())
}

fn main() {}
