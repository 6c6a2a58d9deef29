//! Items of pure computation on every core. The rate is the speed-up over one thread.

use std::hint::black_box;
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};
use rayon::prelude::*;
use shajara::prelude::*;

use crate::{Sample, Side};

/// Items of about a millisecond.
pub fn coarse(side: Side, items: u32) -> Sample {
    run(side, items, 500_000)
}

/// Items of about a tenth of that.
pub fn fine(side: Side, items: u32) -> Sample {
    run(side, items, 50_000)
}

fn run(side: Side, items: u32, steps: u32) -> Sample {
    let seeds: Vec<u64> = (1..=items.into()).collect();
    let start = Instant::now();
    let expected: Vec<_> = seeds.iter().map(|seed| compute(seed, steps)).collect();
    let alone = start.elapsed();

    let processor_time = || clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).unwrap();
    let (start, processor) = (Instant::now(), processor_time());
    let values = match side {
        Side::Peer => seeds.par_iter().map(|seed| compute(seed, steps)).collect(),
        Side::Shajara => shajara::run(spread(&seeds, steps)).unwrap(),
    };
    let sample = Sample {
        rate: alone.div_duration_f64(start.elapsed()),
        processor: Duration::from(processor_time() - processor) / items,
    };
    assert_eq!(values, expected);
    sample
}

#[routine]
fn spread(seeds: &[u64], steps: u32) -> Result<Vec<u64>> {
    Ok(each!(seeds, |seed| parallel!(|| compute(seed, steps)))?)
}

/// Each step needs the last, so the compiler can neither skip nor vectorise them.
#[inline(never)]
fn compute(seed: &u64, steps: u32) -> u64 {
    let step = |x: u64, _| (x ^ (x >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..black_box(steps)).fold(*seed, step)
}
