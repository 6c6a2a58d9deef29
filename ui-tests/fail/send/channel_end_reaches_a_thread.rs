//! A handle is `Send` only if its values are (rule 25).

use shajara::prelude::*;

use std::rc::Rc;

#[routine]
fn example() -> Result<()> {
    let (sender, _receiver) = channel!();
    let _ = sender.send(Rc::new(1)).await;
    std::thread::spawn(move || drop(sender));
    Ok(())
}

fn main() {}
