//! Each attribute names the options that it takes.

use shajara::prelude::*;

#[routine(send)]
fn lowercase() {}

#[routine(Send = true)]
fn valued() {}

#[shajara::test(realclock)]
fn misspelt() {}

#[shajara::test(explore)]
fn no_seeds() {}

#[shajara::test(explore = 0)]
fn zero_seeds() {}

#[shajara::test(real_clock, real_clock)]
fn twice() {}

#[shajara::main(flavor = "current_thread")]
fn main() {}
