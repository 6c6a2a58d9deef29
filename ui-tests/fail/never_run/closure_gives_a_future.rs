//! Rule 27.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    spawn!(|| async {});
    blocking!(|| std::future::ready(1))?;
    Ok(())
}

fn main() {}
