//! Rule 27.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    spawn!(|| Ok(load(1)));
    timeout!(1s, async { load(1) })?;
    each!([1], |id| Ok(load(id)))?;
    let _ = work!(|| Ok(load(1).boxed()));
    Ok(())
}

fn main() {}
