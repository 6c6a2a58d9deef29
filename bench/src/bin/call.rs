//! `call!` of a routine beside `.await` of the same `async fn`, both inside one process.

use std::hint::black_box;
use std::time::Instant;

use bench::workload::yield_now;
use shajara::prelude::*;

const CALLS: u64 = 200_000;
const ROUNDS: usize = 200;

#[routine]
fn routine_step(number: u64, suspend: bool) -> Result<u64> {
    if suspend {
        yield_now().await;
    }
    Ok(black_box(number) + 1)
}

async fn async_step(number: u64, suspend: bool) -> Result<u64> {
    if suspend {
        yield_now().await;
    }
    Ok(black_box(number) + 1)
}

#[routine]
fn calls(suspend: bool) -> Result<u64> {
    let mut number = 0;
    while number < CALLS {
        number = call!(routine_step(number, suspend))?;
    }
    Ok(number)
}

async fn awaits(suspend: bool) -> Result<u64> {
    let mut number = 0;
    while number < CALLS {
        number = async_step(number, suspend).await?;
    }
    Ok(number)
}

/// Nanoseconds for each step.
#[routine]
fn time(steps: impl Routine<Output = Result<u64>>) -> Result<f64> {
    let began = Instant::now();
    assert_eq!(branch!(steps)?, CALLS);
    Ok(began.elapsed().as_nanos() as f64 / CALLS as f64)
}

#[shajara::main]
fn main() -> Result<()> {
    println!("| ns for each, min | `call!` | `.await` | Ratio |\n|---|--:|--:|--:|");
    for (title, suspend) in [
        ("The callee is ready at once", false),
        ("It suspends once", true),
    ] {
        let (mut ours, mut theirs) = (f64::MAX, f64::MAX);
        for _ in 0..ROUNDS {
            ours = ours.min(call!(time(calls(black_box(suspend))))?);
            theirs = theirs.min(call!(time(work!(|| awaits(black_box(suspend)).await)))?);
        }
        println!(
            "| {title} | {ours:.2} | {theirs:.2} | {:.2} |",
            ours / theirs
        );
    }
    Ok(())
}
