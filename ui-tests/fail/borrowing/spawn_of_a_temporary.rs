//! A spawned process outlives its statement (rule 24).

use shajara::prelude::*;

#[routine]
fn measure(text: &str) -> usize {
    text.len()
}

#[routine]
fn example() -> Result<()> {
    branch!(|| {
        spawn!(measure(&String::new()));
    })?;
    Ok(())
}

fn main() {}
