//! A channel does not lengthen a borrow (rule 24).

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    let (sender, receiver) = channel!();
    spawn!(move || receiver.recv().await.map(str::len));
    let text = String::new();
    let _ = sender.send(text.as_str()).await;
    Ok(())
}

fn main() {}
