//! Cleanup cannot use what the code after it has moved.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let name = String::new();
    defer!(println!("{name}"));
    drop(name);
    Ok(())
}

fn main() {}
