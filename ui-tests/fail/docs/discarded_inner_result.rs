//! An example of docs/compile-errors.md, with its hidden lines.

use shajara::prelude::*;
async fn save() -> Result<()> { Ok(()) }
#[routine] fn example() {
spawn!(|| Ok(timeout!(1s, save())));
}

fn main() {}
