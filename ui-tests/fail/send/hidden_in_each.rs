//! A routine is not `Send` if the work for its items is not (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn local() {
    let _shared = Rc::new(1);
    cede!();
}

#[routine(Send)]
fn example() {
    let _ = each!([1], |_| call!(local()));
}

fn main() {}
