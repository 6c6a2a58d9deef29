//! A handle is `Send` only if its values are (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

fn send_to_a_thread(_: impl Send) {}

#[routine]
fn example() -> Result<()> {
    let (sender, _receiver) = channel!();
    let _ = sender.send(Rc::new(1)).await;
    send_to_a_thread(sender);
    Ok(())
}

fn main() {}
