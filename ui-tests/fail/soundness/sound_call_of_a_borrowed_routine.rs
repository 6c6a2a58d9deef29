//! A routine cannot be started in place and then moved or forgotten (rule 26).

use shajara::prelude::*;

#[routine]
fn example() {
    let mut routine = work!(|| cede!());
    call!(&mut routine);
    std::mem::forget(routine);
}

fn main() {}
