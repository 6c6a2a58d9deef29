//! A routine that awaits a routine, beside an `async fn` that awaits the same body. Both run in one process.

use std::hint::black_box;
use std::time::Instant;

use bench::workload::yield_now;
use shajara::prelude::*;

const CALLS: u64 = 200_000;
const ROUNDS: usize = 200;

/// Prints the row of a callee whose body is `$body`.
macro_rules! compare {
    ($title:literal, |$number:ident| $body:block) => {{
        #[routine]
        fn routine_step($number: u64) -> Result<u64> $body

        async fn async_step($number: u64) -> Result<u64> $body

        #[routine]
        fn routine_steps() -> Result<u64> {
            let mut number = 0;
            while number < CALLS {
                number = routine_step(number).await?;
            }
            Ok(number)
        }

        async fn async_steps() -> Result<u64> {
            let mut number = 0;
            while number < CALLS {
                number = async_step(number).await?;
            }
            Ok(number)
        }

        let (mut ours, mut theirs) = (f64::MAX, f64::MAX);
        for _ in 0..ROUNDS {
            ours = ours.min(call!(time(routine_steps()))?);
            theirs = theirs.min(call!(time(work!(|| async_steps())))?);
        }
        println!("| {} | {ours:.2} | {theirs:.2} | {:.2} |", $title, ours / theirs);
    }};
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
    println!(
        "| The callee, ns for each call | A routine | An `async fn` | Ratio |\n|---|--:|--:|--:|"
    );
    compare!("Adds one", |number| { Ok(black_box(number) + 1) });
    compare!("Might suspend, and does not", |number| {
        if black_box(false) {
            yield_now().await;
        }
        Ok(black_box(number) + 1)
    });
    compare!("Suspends once", |number| {
        yield_now().await;
        Ok(black_box(number) + 1)
    });
    Ok(())
}
