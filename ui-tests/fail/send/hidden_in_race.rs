//! A routine is not `Send` if an arm is not (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn local() {
    let _shared = Rc::new(1);
    cede!();
}

#[routine(Send)]
fn example() {
    let _ = race!(|| (), local());
}

fn main() {}
