//! A primitive needs a routine around it.

use shajara::prelude::*;

fn plain() {
    sleep!(1s);
}

async fn future() {
    now!();
}

fn main() {}
