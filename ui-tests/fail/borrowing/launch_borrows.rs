//! A launched tree outlives its caller (rule 23).

use shajara::prelude::*;

#[routine]
fn measure(text: &str) -> Result<usize> {
    Ok(text.len())
}

fn main() {
    let text = String::new();
    std::mem::forget(shajara::launch(measure(&text)));
}
