//! An `async` block could be forgotten while its child scope borrows (rule 26).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    let pending = async { branch!(|| text.len()) };
    std::mem::forget(pending);
    Ok(())
}

fn main() {}
