//! Chooses the runs of a test, up to the first that fails (rule 48).

mod replay;
mod search;
mod shrink;

use self::search::{Search, Verdict};
use super::trial::{Order, Plan, TestResult, TestRuns, Trial};

const NOTHING_TO_CANCEL: &str = "`explore_cancel` found nothing to cancel: wrap the work under test in \
    `interruptible!(work)`, and see that it suspends";

/// Makes every run that the test's options, or the variables of a replay, ask for.
pub(super) fn run(runs: &mut TestRuns<'_>) -> TestResult {
    let options = runs.options;
    let asked = replay::order(options)?;
    if let (Some(bound), None) = (options.explore_all, &asked) {
        return each_order(runs, bound);
    }
    if asked.is_none() && options.explore.is_none() && !options.explore_cancel {
        let (order, cancel_at) = (Order::Fifo, None);
        return runs
            .run_once(Plan { order, cancel_at })
            .failure
            .map_or(Ok(()), Err);
    }
    runs.record = true;
    let failed = match (asked, options.explore) {
        (Some(order), _) => each_cancellation(runs, &order)?,
        (None, Some(seeds)) => return each_seed(runs, seeds),
        (None, None) => each_cancellation(runs, &Order::Fifo)?,
    };
    failed.map_or(Ok(()), |trial| Err(replay::report(runs, &trial, None)))
}

fn each_seed(runs: &mut TestRuns<'_>, seeds: u64) -> TestResult {
    if seeds == 0 {
        return Err("`explore = 0` runs nothing: give it a seed or more".into());
    }
    for seed in 0..seeds {
        if let Some(seeded) = each_cancellation(runs, &Order::Seed(seed))? {
            return Err(match shrink::shrink(runs, &seeded) {
                Some(shrunk) => replay::report(runs, &shrunk, Some(&seeded)),
                None => replay::report(runs, &seeded, None),
            });
        }
    }
    Ok(())
}

/// Runs the test in one order, and returns the first run that fails.
fn each_cancellation(runs: &mut TestRuns<'_>, order: &Order) -> TestResult<Option<Trial>> {
    let options = runs.options;
    let asked = replay::cancel_at(options)?;
    // The number of suspensions may vary from run to run, as behind real I/O.
    let (mut at, mut most) = (asked.unwrap_or(0), 0);
    loop {
        let (order, cancel_at) = (order.clone(), options.explore_cancel.then_some(at));
        let trial = runs.run_once(Plan { order, cancel_at });
        if trial.failure.is_some() {
            return Ok(Some(trial));
        }
        replay::check_departures(&trial)?;
        if asked.is_some() || !options.explore_cancel {
            return replay::check_cancellation(&trial).map(|()| None);
        }
        most = most.max(trial.suspensions);
        if most == 0 {
            return Err(NOTHING_TO_CANCEL.into());
        }
        if at > most {
            return Ok(None);
        }
        at += 1;
    }
}

/// Runs `explore_all`. Nothing is recorded unless that was asked for, since a replay draws the tree.
fn each_order(runs: &mut TestRuns<'_>, bound: usize) -> TestResult {
    let options = runs.options;
    let mut search = match replay::cancel_at(options)? {
        None if options.explore_cancel => Search::with_every_cancellation(bound),
        cancel_at => Search::new(bound, cancel_at),
    };
    while let Some(verdict) = search.run_next(runs) {
        match verdict {
            Verdict::Passed => {}
            Verdict::Failed(trial) => return Err(replay::report(runs, &trial, None)),
            Verdict::Diverged(text) => return Err(text),
        }
    }
    if search.has_nothing_to_cancel() {
        return Err(NOTHING_TO_CANCEL.into());
    }
    let count = search.count;
    let ran = if count == 1 {
        "1 order".to_owned()
    } else {
        format!("{count} orders")
    };
    if search.is_complete {
        eprintln!("`explore_all` ran {ran}, which is every order there is");
    } else {
        eprintln!("`explore_all` ran {ran}, and there are more with over {bound} departures");
    }
    Ok(())
}
