//! A macro written in a child scope does not take that scope's right to borrow with it (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    let escaped = branch!(|| {
        macro_rules! lend {
            () => {
                spawn!(|| text.len())
            };
        }
        Some(work!(|| drop(lend!())))
    })?;
    call!(escaped.unwrap());
    Ok(())
}

fn main() {}
