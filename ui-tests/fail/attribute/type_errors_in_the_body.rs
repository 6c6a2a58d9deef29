//! Each error points at its own line.

use shajara::prelude::*;

#[routine]
fn tail() -> u32 {
    cede!();
    "one"
}

#[routine]
fn after_a_defer() -> u32 {
    defer!(cede!());
    let count: u32 = "two";
    return "three";
}

#[routine]
fn no_value() -> u32 {
    cede!();
}

#[routine]
fn in_work() {
    let _ = branch!(|| -> u32 { "four" });
}

#[routine]
fn question_mark() {
    "five".parse::<u32>()?;
}

fn main() {}
