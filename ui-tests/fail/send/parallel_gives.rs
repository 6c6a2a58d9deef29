//! Rule 25.

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn example() -> Result<()> {
    parallel!(|| Rc::new(1))?;
    Ok(())
}

fn main() {}
