//! Rule 27.

use shajara::prelude::*;

#[routine]
fn local() -> Result<(), Box<dyn std::error::Error>> {
    Ok(())
}

#[routine]
fn example() -> Result<()> {
    branch!(local())?;
    spawn!(|| Err::<u32, ()>(()));
    Ok(())
}

fn main() {}
