//! The options that make a flow or a box.

use shajara::prelude::*;

#[routine(yields)]
fn no_type() {}

#[routine(yields = 1)]
fn not_a_type() {}

#[routine(yields = u8, yields = u8)]
fn twice() {}

#[routine(boxed, boxed_local)]
fn both_boxes() {}

#[routine(boxed_local, Send)]
fn local_and_send() {}

#[routine(boxed = true)]
fn with_a_value() {}

fn main() {}
