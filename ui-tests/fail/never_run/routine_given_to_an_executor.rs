//! Only the runtime can drive a routine (rule 26).

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

fn block_on(_: impl IntoFuture) {}

fn main() {
    block_on(load(1));
}
