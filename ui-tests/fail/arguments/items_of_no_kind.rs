//! The items are an iterator or a stream.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    each!(3_u32, |id| cede!())?;
    Ok(())
}

fn main() {}
