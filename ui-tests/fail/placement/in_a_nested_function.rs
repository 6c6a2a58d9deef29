//! A function inside a routine is not a routine.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    fn helper() {
        cede!();
    }
    Ok(())
}

fn main() {}
