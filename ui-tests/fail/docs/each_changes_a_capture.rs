//! An example of docs/compile-errors.md, with its hidden lines.

use shajara::prelude::*;
#[routine] fn example() -> Result<()> {
let mut total = 0;
each!([1, 2, 3], |number| total += number)?;
Ok(()) }

fn main() {}
