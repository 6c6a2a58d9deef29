//! An error that docs/compile-errors.md explains.

use shajara::prelude::*;
use std::sync::Mutex;
#[routine(Send)]
fn report(count: &Mutex<u32>) {
    let guard = count.lock().unwrap();
    let seen = *guard;
    spawn!(move || println!("{seen}"));
}

fn main() {}
