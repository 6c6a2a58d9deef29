//! A routine is not `Send` if its resource is not (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn local() {
    let _shared = Rc::new(1);
    cede!();
}

#[routine(Send)]
fn example() {
    drop(resource!(|provider| provider.provide(call!(local())).await));
}

fn main() {}
