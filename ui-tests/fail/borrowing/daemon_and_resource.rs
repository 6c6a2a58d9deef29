//! Neither may borrow what `spawn!` may not (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let (first, second) = (String::new(), String::new());
    daemon!(|| first.len());
    let _ = resource!(|provider| provider.provide(second.len()).await);
    Ok(())
}

fn main() {}
