//! Rule 27.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    spawn!(|| load(1));
    each!([1], |id| load(id))?;
    let _ = work!(|| load(1));
    Ok(())
}

fn main() {}
