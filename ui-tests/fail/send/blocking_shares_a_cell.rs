//! Rule 25.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let count = std::cell::Cell::new(0);
    blocking!(|| count.set(1))?;
    Ok(())
}

fn main() {}
