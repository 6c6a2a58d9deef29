//! An error that docs/compile-errors.md explains.

use shajara::prelude::*;
#[routine] fn load(id: u32) -> Result<u32> { Ok(id) }
#[routine]
fn check(ids: &[u32]) -> Result<()> {
    assert!(ids.iter().all(|&id| call!(load(id)).is_ok()));
    Ok(())
}

fn main() {}
