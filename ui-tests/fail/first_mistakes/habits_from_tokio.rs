//! What works with futures, and needs other words with routines.

use shajara::prelude::*;

#[routine]
fn load(id: u32) -> Result<u32> {
    Ok(id)
}

#[routine]
fn in_an_async_block() {
    spawn!(async move { _ = load(1).await });
}

#[routine]
fn joined() {
    let _ = tokio::join!(load(1), async {});
}

#[routine]
fn selected() {
    tokio::select! {
        () = std::future::pending() => {}
        _ = sleep!(1s) => {}
    }
}

#[routine]
fn tried_twice() -> Result<u32> {
    Ok(timeout!(1s, load(1))??)
}

#[routine]
fn with_no_value() {
    spawn!(|| {
        "1".parse::<u32>()?;
    });
}

#[routine]
fn with_a_jump() -> Result<()> {
    loop {
        timeout!(1s, || if true { break })?;
    }
}

fn main() {}
