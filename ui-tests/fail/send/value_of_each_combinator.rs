//! A value waits in the tree until its scope has converged, even if nobody will take it (rule 25).

use std::rc::Rc;

use shajara::prelude::*;

#[routine(Send)]
fn served() {
    _ = serve!([1], |number| Rc::new(number));
}

#[routine(Send)]
fn of_each() {
    _ = each!([1], |number| Rc::new(number));
}

#[routine(Send)]
fn of_any() {
    _ = any!([1], |number| Rc::new(number));
}

#[routine(Send)]
fn mapped() {
    _ = consume!(map!([1], limit = 1, |number| Rc::new(number)), |_items| ());
}

#[routine(Send)]
fn of_all() {
    _ = all!(|| Rc::new(1));
}

#[routine(Send)]
fn raced() {
    _ = race!(|| Rc::new(1));
}

#[routine(Send)]
fn of_a_handler() {
    _ = guard!(|_| Some(Rc::new(1_u8)), || ());
}

fn main() {}
