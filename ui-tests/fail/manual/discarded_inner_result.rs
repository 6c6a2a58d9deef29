//! An error that docs/compile-errors.md explains.

use shajara::prelude::*;
async fn save() -> Result<()> { Ok(()) }
#[routine] fn example() {
spawn!(|| Ok(timeout!(1s, save())));
}

fn main() {}
