//! `Routine` is sealed (rule 26).

use shajara::prelude::*;

struct Forged;

impl Routine for Forged {
    type Output = ();
}

fn main() {}
