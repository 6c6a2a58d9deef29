//! A macro written in a frame does not take the frame's label into a generator (rule 26).

use shajara::prelude::*;

macro_rules! stream {
    ($($body:tt)*) => {
        (|| async move { 'frame: { $($body)* } })()
    };
}

#[routine]
fn example() {
    let text = &String::new();
    macro_rules! lend {
        () => {
            branch!(|| text.len())
        };
    }
    std::mem::forget(stream!(lend!()));
}

fn main() {}
