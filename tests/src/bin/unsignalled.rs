//! A program that waits for ever under plain `run`, for the test that this touches no signals.

use shajara::prelude::*;

#[routine]
fn serve() {
    defer!(println!("cleanup"));
    println!("ready");
    std::future::pending::<()>().await;
}

fn main() -> Result<(), ScopeError> {
    shajara::run(serve())
}
