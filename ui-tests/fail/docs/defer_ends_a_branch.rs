//! An example of docs/compile-errors.md, with its hidden lines.

use shajara::prelude::*;
async fn unlock() {}
#[routine] fn example(is_locked: bool) {
if is_locked {
    defer!(unlock().await);
}
}

fn main() {}
