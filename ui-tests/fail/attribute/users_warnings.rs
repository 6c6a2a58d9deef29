//! The expansion hides none of the user's own warnings.

#![deny(warnings)]

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn never_called() {}

#[routine]
fn Shouting(unused: u32, mut unchanged: u32) -> u32 {
    let idle = 1;
    load(1);
    std::future::ready("x".parse::<u32>()).await;
    branch!(load(2));
    call!(load(3));
    let _ = branch!(|| {
        let inner = 1;
    });
    defer!(cede!());
    return unchanged;
    println!("unreachable");
}

fn main() {
    drop(Shouting(1, 2));
}
