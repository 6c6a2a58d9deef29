//! A plain closure cannot suspend.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    let _ = [1, 2].map(|id| call!(load(id)));
    Ok(())
}

fn main() {}
