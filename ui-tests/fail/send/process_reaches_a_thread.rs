//! A handle is `Send` only if its value is (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn example() -> Result<()> {
    let process = spawn!(|| Rc::new(1));
    std::thread::spawn(move || drop(process));
    Ok(())
}

fn main() {}
