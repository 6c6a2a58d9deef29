//! A macro cannot hide the `async` block that it puts around a primitive (rule 26).

use shajara::prelude::*;

macro_rules! lazily {
    ($work:expr) => {
        async { $work }
    };
}

#[routine]
fn example() -> Result<()> {
    let text = String::new();
    std::mem::forget(lazily!(branch!(|| text.len())));
    Ok(())
}

fn main() {}
