//! `emit!` stands directly in a flow, or in its closure work.

use shajara::prelude::*;

#[routine]
fn in_a_routine() {
    emit!(1);
}

#[routine]
fn in_spawned_work() {
    spawn!(|| emit!(1));
}

#[routine(yields = u32)]
fn in_a_plain_closure() {
    [1, 2].into_iter().for_each(|number| emit!(number));
}

#[routine(yields = u32)]
fn in_a_nested_routine() {
    #[routine]
    fn helper() {
        emit!(1);
    }
    call!(helper());
}

fn main() {}
