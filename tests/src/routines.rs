//! Small routines that tests compose.

use shajara::prelude::*;

use crate::{Fault, Log, fail, ms};

/// Gives `text` after `delay` milliseconds.
#[routine]
pub fn reply(delay: u64, text: &'static str) -> Result<&'static str> {
    sleep!(ms(delay));
    Ok(text)
}

/// Fails after `delay` milliseconds.
#[routine]
pub fn refuse(delay: u64, why: &'static str) -> Result<&'static str, Fault> {
    sleep!(ms(delay));
    Err(Fault(why))
}

/// Panics after `delay` milliseconds.
#[routine]
pub fn crash(delay: u64, why: &'static str) -> &'static str {
    sleep!(ms(delay));
    panic!("{why}")
}

/// Waits to be cancelled, then takes 5 ms to clean up and logs its name.
#[routine]
pub fn linger(log: &Log, name: &'static str) -> &'static str {
    defer!({
        sleep!(5ms);
        log.push(name);
    });
    sleep!(60min);
    "never cancelled"
}

/// Waits to be cancelled, then fails in its cleanup after `delay` milliseconds.
#[routine]
pub fn botch(delay: u64, why: &'static str) -> Result<&'static str> {
    defer!({
        sleep!(ms(delay));
        fail(why)?;
    });
    sleep!(60min);
    Ok("never cancelled")
}

/// Ends as `how` says: by `return`, `error`, `panic` or `cancel`. Otherwise waits to be cancelled.
#[routine]
pub fn end_by(how: &str) -> Result<()> {
    match how {
        "return" => {}
        "error" => fail("error")?,
        "panic" => panic!("panic"),
        "cancel" => cancel!(),
        _ => sleep!(60min),
    }
    Ok(())
}
