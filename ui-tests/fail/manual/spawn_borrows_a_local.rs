//! An error that docs/compile-errors.md explains.

use shajara::prelude::*;
#[routine] fn example() -> Result<()> {
branch!(|| {
    let name = String::from("ada");
    spawn!(|| println!("{name}"));
})?;
Ok(()) }

fn main() {}
