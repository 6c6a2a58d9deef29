//! Reads standard input under a timeout, as `docs/threads.md` shows.

use std::io::stdin;

use shajara::prelude::*;

#[shajara::main]
fn main() -> Result<()> {
    let (sender, lines) = channel!(1);
    std::thread::spawn(move || {
        stdin()
            .lines()
            .try_for_each(|line| sender.send_blocking(line))
    });
    loop {
        match timeout!(100ms, || lines.recv().await.ok()) {
            Ok(Some(line)) => match &*line? {
                "quit" => return Ok(()),
                line => println!("read {line}"),
            },
            Ok(None) => return Ok(()),
            Err(error) if error.is_timeout() => println!("still waiting"),
            Err(error) => return Err(error.into()),
        }
    }
}
