//! A kept daemon lives in the caller's scope, so it cannot borrow the caller's locals (rule 36).

use shajara::prelude::*;

#[routine]
fn branch() {
    let text = String::new();
    _ = branch!(keep, || drop(daemon!(|| text.len())));
}

#[routine]
fn shield() {
    let text = String::new();
    _ = shield!(keep, || drop(daemon!(|| text.len())));
}

#[routine]
fn timeout() {
    let text = String::new();
    _ = timeout!(1s, keep, || drop(daemon!(|| text.len())));
}

#[routine]
fn all() {
    let text = String::new();
    _ = all!(keep, || (), || drop(daemon!(|| text.len())));
}

#[routine]
fn race() {
    let text = String::new();
    _ = race!(keep, || (), || drop(daemon!(|| text.len())));
}

#[routine]
fn each() {
    let text = String::new();
    _ = each!([1], keep, |_| drop(daemon!(|| text.len())));
}

#[routine]
fn any() {
    let text = String::new();
    _ = any!([1], keep, |_| drop(daemon!(|| text.len())));
}

#[routine]
fn retry() {
    let text = String::new();
    _ = retry!([1s], keep, || drop(daemon!(|| text.len())));
}

fn main() {}
