//! A duration literal has one of four units.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    sleep!(5);
    sleep!(5sec);
    sleep!(-5ms);
    sleep!(0.0001us);
    timeout!(1h, load(1))?;
    Ok(())
}

fn main() {}
