//! A handle is `Send` only if its value is (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

fn send_to_a_thread(_: impl Send) {}

#[routine]
fn example() -> Result<()> {
    let process = spawn!(|| Rc::new(1));
    send_to_a_thread(process);
    Ok(())
}

fn main() {}
