//! Boxing does not make a routine `Send` (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn local() {
    let _shared = Rc::new(1);
    cede!();
}

#[routine(Send)]
fn example() {
    call!(local().boxed_local());
}

fn main() {}
