//! A routine is not `Send` if what it spawns is not (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn local() {
    let _shared = Rc::new(1);
    cede!();
}

#[routine(Send)]
fn example() {
    spawn!(local());
}

fn main() {}
