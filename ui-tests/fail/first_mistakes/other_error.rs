//! An error that the routine's own cannot hold.

use shajara::prelude::*;

#[routine]
fn load() -> Result<u32> {
    Ok(1)
}

#[routine]
fn with_anyhow() -> anyhow::Result<u32> {
    Ok(call!(load())? + 1)
}

enum AppError {}

#[routine]
fn with_its_own() -> Result<u32, AppError> {
    Ok(timeout!(1s, load())? + 1)
}

fn main() {}
