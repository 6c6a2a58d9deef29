//! A resource may be released while its value is still held (rule 24).

use shajara::prelude::*;

#[routine]
fn example() {
    let _ = resource!(|provider| {
        let text = String::new();
        provider.provide(text.as_str()).await
    });
}

fn main() {}
