//! A launched tree may move between threads (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn local() {
    let _shared = Rc::new(1);
    cede!();
}

fn main() {
    drop(shajara::launch(local()));
}
