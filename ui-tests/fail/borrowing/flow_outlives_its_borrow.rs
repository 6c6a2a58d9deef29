//! A flow, its items and what it spawns cannot outlive what they borrow.

use shajara::prelude::*;

#[routine(yields = &str)]
fn words(text: &str) {
    emit!(text);
}

#[routine]
fn flow() {
    let text = String::new();
    let flow = words(&text).boxed();
    drop(text);
    _ = each!(flow, |_| ());
}

#[routine]
fn spawned_by_map() {
    let text = String::new();
    let flow = map!([1], limit = 1, |_| drop(spawn!(|| text.len())));
    drop(text);
    _ = each!(flow, |()| ());
}

#[routine]
fn freed_by_the_reader() {
    let mut text = String::new();
    _ = consume!(words(&text), |_words| text.clear());
}

#[routine(yields = &'static str)]
fn emits_a_local() {
    let text = String::new();
    emit!(&text);
}

#[routine]
fn closure_emits_a_local() {
    let flow = flow!(|| {
        let text = String::new();
        emit!(text.as_str());
    });
    _ = each!(flow, |_| ());
}

fn stream() {
    let text = String::new();
    _ = words(&text).into_stream();
}

fn main() {}
