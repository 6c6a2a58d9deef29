//! Programs that end in the way that their argument names, each with cleanup left to do.

use std::process::ExitCode;

use futures_lite::future::{block_on, poll_once};
use shajara::prelude::*;

#[routine]
fn lease() {
    defer!({
        sleep!(50ms);
        println!("released");
    });
    println!("ready");
    sleep!(1min);
}

/// The first Ctrl-C interrupts a command, and the second ends the program.
#[shajara::main]
fn prompt() -> Result<()> {
    race!(shajara::ctrl_c(), lease())?;
    sleep!(600ms);
    lease().await;
    Ok(())
}

fn main() -> ExitCode {
    let behaviour = std::env::args().nth(1).unwrap();
    if behaviour == "prompt" {
        return prompt();
    }
    let mut launch = shajara::launch(lease());
    block_on(poll_once(&mut launch));
    match &*behaviour {
        "drop" => drop(launch),
        "forget" => std::mem::forget(launch),
        "exit" => shajara::exit(3),
        other => panic!("no such behaviour: {other}"),
    }
    ExitCode::SUCCESS
}
