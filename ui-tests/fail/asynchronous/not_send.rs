//! An async routine is `Send` (rule 37).

use shajara::prelude::*;

#[routine]
async fn example() -> u32 {
    let shared = std::rc::Rc::new(1);
    cede!();
    *shared
}

fn main() {}
