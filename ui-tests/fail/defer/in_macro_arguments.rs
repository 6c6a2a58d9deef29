//! A frame cannot see the blocks in another macro's arguments.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let _ = vec![{
        defer!(println!("bye"));
        1
    }];
    Ok(())
}

fn main() {}
