//! An async routine owns its arguments (rule 37).

use shajara::prelude::*;

struct Shop;

impl Shop {
    #[routine]
    async fn open(&self) {}
}

#[routine]
async fn greet(name: &str) -> usize {
    name.len()
}

fn main() {}
