//! A missing argument is named.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    sleep!();
    timeout!(load(1))?;
    all!()?;
    each!([1])?;
    guard!(load(1))?;
    bind!(KEY);
    Ok(())
}

fn main() {}
