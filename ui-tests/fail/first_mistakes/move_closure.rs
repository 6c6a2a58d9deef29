//! A closure that runs many times cannot give away what it owns.

use shajara::prelude::*;

#[routine]
fn example(sender: shajara::Sender<u32>) -> Result<()> {
    each!(0..3, move |id| sender.send(id).await)?;
    Ok(())
}

fn main() {}
