//! Rule 27.

use shajara::prelude::*;

#[routine]
fn start<F: Future + 'static>(future: F) {
    spawn!(future);
}

#[routine]
fn serve<T: Send + 'static>(future: impl Future<Output = T> + 'static) {
    daemon!(move || future.await);
}

fn main() {}
