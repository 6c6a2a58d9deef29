//! The closure of `blocking!` is plain code.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    blocking!(|| sleep!(1s))?;
    Ok(())
}

fn main() {}
