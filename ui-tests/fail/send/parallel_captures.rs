//! Rule 25.

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn example() -> Result<()> {
    let shared = Rc::new(1);
    parallel!(move || *shared)?;
    Ok(())
}

fn main() {}
