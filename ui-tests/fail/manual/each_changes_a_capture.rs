//! An error that docs/compile-errors.md explains.

use shajara::prelude::*;
#[routine] fn example() -> Result<()> {
let mut total = 0;
each!([1, 2, 3], |number| total += number)?;
Ok(()) }

fn main() {}
