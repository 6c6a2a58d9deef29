//! The cleanup would run at the end of the branch, which is at once.

use shajara::prelude::*;

#[routine]
fn example(is_locked: bool, mode: u32) {
    if is_locked {
        defer!(println!("unlock"));
    } else {
        println!("lock");
        defer!(println!("unlock"))
    }
    match mode {
        0 => {
            defer!(println!("close"));
        }
        _ => {}
    }
    println!("work");
}

fn main() {}
