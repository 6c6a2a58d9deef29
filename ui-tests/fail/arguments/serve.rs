//! `serve!` takes items and a closure, and keeps nothing.

use shajara::prelude::*;

#[routine]
fn example() -> Result<()> {
    serve!(0..3)?;
    serve!(0..3, keep, |_| ())?;
    serve!(0..3, stagger = 1s, |_| ())?;
    each!(0..3, parallel, keep, |_| ())?;
    Ok(())
}

fn main() {}
