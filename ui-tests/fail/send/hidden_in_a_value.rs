//! A routine is not `Send` if a value that its process gives is not (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine(Send)]
fn example() {
    spawn!(|| Rc::new(1));
}

fn main() {}
