//! An example of docs/compile-errors.md, with its hidden lines.

use shajara::prelude::*;
#[routine] fn example() -> Result<()> {
branch!(|| {
    let name = String::from("ada");
    spawn!(|| println!("{name}"));
})?;
Ok(()) }

fn main() {}
