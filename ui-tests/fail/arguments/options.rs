//! Each primitive names the options that it takes.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    each!([1], limt = 2, |id| id)?;
    each!([1], limit = 2, limit = 3, |id| id)?;
    any!([1], limit = 2, |id| id)?;
    resource!(deadline = 1s, |provider| provider.provide(1).await);
    Ok(())
}

fn main() {}
