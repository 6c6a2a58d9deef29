//! A routine is not `Send` if the iterator that it pulls is not (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine(Send)]
fn example() {
    let _ = each!((0..2).scan(Rc::new(1), |_, id| Some(id)), |id| id);
}

fn main() {}
