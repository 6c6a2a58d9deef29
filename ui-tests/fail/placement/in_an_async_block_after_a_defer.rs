//! The blocks of `defer!` are frames, but what they nest is not (rule 26).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    defer!(drop(vec![async { branch!(|| ()) }]));
    let _ = vec![async { branch!(|| ()) }];
    Ok(())
}

fn main() {}
