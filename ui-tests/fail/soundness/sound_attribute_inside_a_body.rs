//! An attribute macro on a statement, an expression or a parameter could be handed the frames of a
//! `defer!`. rustc refuses all of them (rule 26).

use macro_rules_attribute::apply;
use shajara::prelude::*;

macro_rules! ignore {
    ($($code:tt)*) => { () };
}

#[routine]
fn on_a_block() {
    #[apply(ignore)]
    {
        defer!(cede!());
    };
}

#[routine]
fn on_a_defer() {
    #[apply(ignore)]
    defer!({
        defer!(cede!());
    });
}

#[routine]
fn on_a_parameter(#[apply(ignore)] _: u8) {}

fn main() {}
