//! An error that docs/compile-errors.md explains.

use shajara::prelude::*;
#[routine(Send)]
fn double_all(rows: &[Vec<u32>]) -> Result<Vec<u32>> {
    Ok(each!(rows.iter().map(|row| row.iter()).flatten(), |n| n * 2)?)
}

fn main() {}
