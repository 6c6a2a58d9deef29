//! A future is not a routine.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    call!(std::future::ready(1));
    Ok(())
}

fn main() {}
