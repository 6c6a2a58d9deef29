//! A routine cannot be `const`.

use shajara::prelude::*;

#[routine]
const fn constant() {}

fn main() {}
