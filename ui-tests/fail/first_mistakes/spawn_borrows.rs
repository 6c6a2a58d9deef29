//! Each borrow in a `spawn!` at the top level of a routine is told of `branch!` (rule 24).

use shajara::prelude::*;

#[routine]
fn show(text: &str) {
    println!("{text}");
}

#[routine]
fn formatted() {
    let name = String::new();
    spawn!(|| println!("{name}"));
}

#[routine]
fn lent(name: &str) {
    daemon!(move || call!(show(name)));
}

#[routine]
fn by_a_method() {
    let name = String::new();
    spawn!(|| name.len());
}

#[routine]
fn in_an_argument() {
    let name = String::new();
    spawn!(show(&name));
}

#[routine]
fn passed_on(name: &str) {
    spawn!(show(name));
}

fn main() {}
