//! A handler whose number would be an `i32`, and so never be asked for (rule 22).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    guard!(|_| Ok(Some(0)), || {
        println!("{}", resumable!(|| "x".parse::<u32>())?);
        Ok(())
    })?;
    Ok(())
}

fn main() {}
