//! `defer!` is a statement.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    match 1 {
        1 => defer!(println!("bye")),
        _ => {}
    }
    Ok(())
}

fn main() {}
