//! Some seeds let one process fall far behind another.

use std::cell::Cell;

use shajara::Runtime;
use shajara::prelude::*;

/// A ring of 100 slots, whose writer assumes that the reader keeps up. Returns whether it overran.
///
/// With a fair coin at each step, the writer gets 100 ahead within its 200 steps about once in 10⁸ runs.
#[routine]
fn overruns() -> Result<bool> {
    let (written, read, overran) = (Cell::new(0_u32), Cell::new(0_u32), Cell::new(false));
    let step = |count: &Cell<u32>| {
        count.set(count.get() + 1);
        overran.set(overran.get() || written.get() > read.get() + 100);
    };
    each!([&written, &read], |count| {
        for _ in 0..200 {
            cede!();
            step(count);
        }
    })?;
    Ok(overran.get())
}

#[test]
fn a_few_seeds_find_a_race_that_needs_a_lead_of_a_hundred_steps() {
    let finds = |&seed: &u64| {
        Runtime::new()
            .virtual_clock()
            .seed(seed)
            .run(overruns())
            .unwrap()
    };
    assert!((0..100).filter(finds).count() >= 5);
}

/// Rule 7.
#[shajara::test(explore = 40)]
fn no_seed_starves_a_process() -> Result<()> {
    let is_set = Cell::new(false);
    let wait = work!(|| {
        while !is_set.get() {
            all!(|| cede!(), || cede!())?;
        }
        Ok(())
    });
    all!(wait, || {
        cede!();
        is_set.set(true);
    })?;
    assert!(is_set.get());
    Ok(())
}
