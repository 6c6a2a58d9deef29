//! Rule 25.

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn example() -> Result<()> {
    blocking!(|| Rc::new(1))?;
    Ok(())
}

fn main() {}
