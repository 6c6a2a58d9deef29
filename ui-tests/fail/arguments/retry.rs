//! The arguments of `retry!`.

use shajara::prelude::*;

#[routine]
fn save(_: u32) -> Result<()> {
    Ok(())
}

#[routine]
fn mistakes() {
    _ = retry!([100], save(1));
    _ = retry!(vec![100; 3], save(1));
    _ = retry!(3, save(1));
    _ = retry!(save(1));
    _ = retry!([1s], unless = |_| true, save(1));
}

#[routine]
fn jumps(id: Option<u32>) {
    loop {
        _ = retry!([1s], save(if let Some(id) = id { id } else { break }));
    }
}

fn main() {}
