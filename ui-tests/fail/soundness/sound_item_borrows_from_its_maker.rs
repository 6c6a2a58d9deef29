//! The closure of `each!` may be dropped before its items end, so they cannot borrow it (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    each!(0..2, move |_| text.len())?;
    Ok(())
}

fn main() {}
