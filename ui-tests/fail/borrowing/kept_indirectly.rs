//! Nothing that `keep` passes on may borrow what ends before the caller's scope (rule 36).

use shajara::prelude::*;

#[routine]
fn resource() {
    let text = String::new();
    _ = branch!(keep, || drop(resource!(|provider| provider.provide(text.len()).await)));
}

#[routine]
fn under_a_spawn() {
    let text = String::new();
    _ = branch!(keep, || drop(spawn!(|| drop(daemon!(|| text.len())))));
}

#[routine]
fn kept_twice() {
    let text = String::new();
    _ = branch!(keep, || branch!(keep, || drop(daemon!(|| text.len()))));
}

#[routine]
fn item() {
    let text = String::new();
    _ = each!([&text], keep, |item| drop(daemon!(move || item.len())));
}

#[routine]
fn after_setup() {
    let text = String::new();
    _ = branch!(keep, {
        let text = &text;
        move || drop(daemon!(move || text.len()))
    });
}

#[routine]
fn in_a_child_scope() {
    _ = branch!(|| {
        let text = String::new();
        branch!(keep, || drop(daemon!(|| text.len())))
    });
}

fn main() {}
