//! A flow is `Send` only if its frame, its items and its closures are.

use std::rc::Rc;

use shajara::prelude::*;

#[routine(yields = u32)]
fn holds() {
    let local = Rc::new(1);
    emit!(*local);
}

#[routine(yields = Rc<u32>)]
fn local_items() {
}

fn boxes_a_frame() {
    _ = holds().boxed();
}

fn boxes_items() {
    _ = work!(|| each!(local_items(), |_| ())).boxed();
}

fn streams_a_map() {
    _ = map!([1], limit = 1, |_| {
        let _local = Rc::new(1);
        cede!();
    })
    .into_stream();
}

#[routine]
fn consumes_on_a_thread() {
    _ = parallel!(|| consume!(holds(), |_items| ()));
}

fn launches_an_each() {
    _ = shajara::launch(work!(|| each!(holds(), |_| ())));
}

#[routine(yields = Rc<u32>)]
fn emits_from_a_thread() {
    _ = parallel!(|| emit!(Rc::new(1)));
}

#[routine(boxed)]
fn boxed(local: Rc<u32>) {
    drop(local);
}

fn main() {}
