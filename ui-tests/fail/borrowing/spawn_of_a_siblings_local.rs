//! A process may outlive the one that spawned it (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    branch!(|| {
        spawn!(|| {
            let text = String::new();
            spawn!(|| text.len());
        });
    })?;
    Ok(())
}

fn main() {}
