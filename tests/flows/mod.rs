//! Flows: making them, reading them, and handing them to async code (rules 30 to 33).

mod consume;
mod emit;
mod failed;
mod map;
mod stopping;
#[cfg(not(target_os = "unknown"))]
mod stream;

use shajara::prelude::*;
use shajara_tests::Log;

/// Emits 0, 1, 2 and so on, logs each before it does, and takes 5 ms to clean up.
#[routine(yields = u32)]
fn counter(log: &Log) {
    defer!({
        sleep!(5ms);
        log.push("closed");
    });
    for number in 0.. {
        log.push(format!("made {number}"));
        emit!(number);
    }
}
