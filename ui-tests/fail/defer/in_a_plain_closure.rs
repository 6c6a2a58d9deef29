//! A plain closure cannot wait for cleanup.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let _ = || {
        defer!(println!("bye"));
    };
    Ok(())
}

fn main() {}
