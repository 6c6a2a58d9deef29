//! Closure work has the parameters that its primitive gives it, and is not `async`.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn example() -> Result<()> {
    spawn!(|id| id);
    spawn!(async || ());
    each!([1], || ())?;
    each!([1], load)?;
    resource!(load(1));
    call!(|| ());
    Ok(())
}

fn main() {}
