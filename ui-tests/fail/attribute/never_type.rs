//! A routine cannot return `!`.

use shajara::prelude::*;

#[routine]
fn serve() -> ! {
    loop {
        cede!();
    }
}

fn main() {}
