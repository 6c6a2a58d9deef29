//! The error belongs to the handler (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    guard!(
        |error| {
            spawn!(move || error.is_panic());
            Ok(Some(1_u32))
        },
        || ()
    )?;
    Ok(())
}

fn main() {}
