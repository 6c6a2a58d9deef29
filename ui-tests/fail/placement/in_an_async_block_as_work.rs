//! An `async` block is a future, even as work.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    spawn!(async { sleep!(1s) });
    Ok(())
}

fn main() {}
