//! A key is known by its address, so it is a `static` (rule 21).

use shajara::prelude::*;

const LOCALE: ContextKey<u32> = ContextKey::new("locale");

#[routine]
fn example() -> Result<()> {
    lookup!(LOCALE);
    Ok(())
}

fn main() {}
