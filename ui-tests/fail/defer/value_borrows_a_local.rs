//! The value of a block cannot borrow what the block drops.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let name = {
        defer!(cede!());
        let local = String::new();
        local.as_str()
    };
    println!("{name}");
    Ok(())
}

fn main() {}
