//! Items of pure computation on every core.

use std::hint::black_box;

use rayon::prelude::*;
use shajara::prelude::*;

use crate::{Sample, Side};

/// Items of about a millisecond.
pub fn coarse(side: Side, items: u32) -> Sample {
    run(side, items, 500_000)
}

/// Items of about 5 µs.
pub fn fine(side: Side, items: u32) -> Sample {
    run(side, items, 3_000)
}

fn run(side: Side, items: u32, steps: u32) -> Sample {
    let seeds: Vec<u64> = (1..=items.into()).collect();
    let mut values = Vec::new();
    let sample = Sample::of(items, || {
        values = match side {
            Side::Peer => seeds.par_iter().map(|seed| compute(seed, steps)).collect(),
            Side::Shajara => shajara::run(spread(&seeds, steps)).unwrap(),
        }
    });
    assert_eq!(values.len(), seeds.len());
    assert!(
        (seeds.iter().zip(values).step_by(7)).all(|(seed, value)| compute(seed, steps) == value)
    );
    sample
}

#[routine]
fn spread(seeds: &[u64], steps: u32) -> Result<Vec<u64>> {
    Ok(each!(seeds, parallel, |seed| compute(seed, steps))?)
}

/// Each step needs the last, so the compiler can neither skip nor vectorise them.
#[inline(never)]
fn compute(seed: &u64, steps: u32) -> u64 {
    let step = |x: u64, _| (x ^ (x >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..black_box(steps)).fold(*seed, step)
}
