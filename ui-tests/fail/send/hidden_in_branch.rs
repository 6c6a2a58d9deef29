//! A routine is not `Send` if a process two scopes down is not (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn local() {
    let _shared = Rc::new(1);
    cede!();
}

#[routine(Send)]
fn example() {
    let _ = timeout!(1s, || drop(spawn!(local())));
}

fn main() {}
