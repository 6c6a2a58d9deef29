//! A duration is a `Duration` or an `Instant`.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let seconds = 5_u64;
    sleep!(seconds);
    Ok(())
}

fn main() {}
