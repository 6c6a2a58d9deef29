//! Turns the failing run of a seed into one with few departures from FIFO.
//!
//! A short search finds the simplest order if there is a very simple one. Otherwise the seed's own departures
//! are removed, in ever smaller groups, for as long as the test still fails.

use std::time::Duration;

use super::search::{Search, Verdict};
use crate::host::testing::trial::{Order, Plan, TestRuns, Trial};
use crate::kernel::Departure;
use crate::sys::Instant;

/// Each of the two phases ends after this many runs, or this long. That limits only how simple the result is.
const RUNS: u64 = 1000;
const TIME: Duration = Duration::from_secs(2);
/// With more departures than this, the seed is the better way to name the run.
const MOST: usize = 64;

/// Returns `None` if no few departures make the test fail, as when threads or I/O have a part in it.
pub(super) fn shrink(runs: &mut TestRuns<'_>, seeded: &Trial) -> Option<Trial> {
    let (departures, cancel_at) = (seeded.departures(), seeded.plan.cancel_at);
    let shrunk = search(runs, departures.len(), cancel_at)
        .or_else(|| remove_departures(runs, departures, cancel_at));
    shrunk.filter(|trial| trial.script.departures.len() <= MOST)
}

fn search(runs: &mut TestRuns<'_>, bound: usize, cancel_at: Option<u64>) -> Option<Trial> {
    let (mut search, began) = (Search::new(bound, cancel_at), Instant::now());
    while search.count < RUNS && began.elapsed() < TIME {
        match search.run_next(runs)? {
            Verdict::Passed => {}
            Verdict::Failed(trial) => return Some(*trial),
            Verdict::Diverged(_) => break,
        }
    }
    None
}

fn remove_departures(
    runs: &mut TestRuns<'_>,
    mut departures: Vec<Departure>,
    cancel_at: Option<u64>,
) -> Option<Trial> {
    let mut failing = |departures| {
        let order = Order::Departures(departures);
        Some(runs.run_once(Plan { order, cancel_at })).filter(|trial| trial.failure.is_some())
    };
    let (began, mut count) = (Instant::now(), 0);
    let mut best = failing(departures.clone())?;
    let mut size = departures.len().div_ceil(2);
    while size > 0 {
        // Removing a departure changes what later ones mean, so the later go first.
        let mut end = departures.len();
        while end > 0 {
            if count == RUNS || began.elapsed() >= TIME {
                return Some(best);
            }
            count += 1;
            let start = end.saturating_sub(size);
            if let Some(trial) = failing([&departures[..start], &departures[end..]].concat()) {
                departures = trial.departures();
                best = trial;
            }
            end = start.min(departures.len());
        }
        size /= 2;
    }
    Some(best)
}
