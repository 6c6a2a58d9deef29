//! A handle drops the value that it holds, so it cannot outlive what that borrows (rule 26).

use shajara::prelude::*;

struct Reads<'a>(&'a str);

impl Drop for Reads<'_> {
    fn drop(&mut self) {
        println!("{}", self.0);
    }
}

#[routine]
fn process() {
    let _handle;
    let text = String::new();
    _handle = branch!(|| spawn!(|| Reads(&text)));
}

#[routine]
fn channel() {
    let (sender, _receiver) = channel!();
    let text = String::new();
    let _ = sender.try_send(Reads(&text));
}

#[routine]
fn promise() {
    let (settle, _promise) = future!();
    let text = String::new();
    settle.settle(Reads(&text));
}

fn main() {}
