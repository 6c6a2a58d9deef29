//! A closure as cleanup would never be called.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    defer!(|| println!("bye"));
    Ok(())
}

fn main() {}
