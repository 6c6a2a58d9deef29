//! The wait of a thread, or a program, that is ending (rules 23 and 45).
//!
//! Its executor has stopped, so cleanup may be waiting for something that will never be ready. This is the
//! only wait for cleanup that can give up.

use std::collections::HashMap;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use super::serve::wait_for_cleanup;
use crate::base::sync::Arc;
use crate::host::lifecycle::owner::{self, OwnedLaunch};
use crate::kernel::snapshot::Progress;
use crate::shared::{Phase, TreeSet};
use crate::sys::Instant;

/// How long a tree may go with no step, and no timer pending, before it counts as stalled.
const LIMIT: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_millis(250);

/// Blocks until each member of `set` that `counts` has ended or stalled, and returns those that have stalled.
pub(crate) fn wait(
    set: &TreeSet<dyn OwnedLaunch>,
    counts: impl Fn(&Arc<dyn OwnedLaunch>) -> bool,
) -> Vec<Arc<dyn OwnedLaunch>> {
    let mut emptied = pin!(wait_for_cleanup(owner::emptied(set, &counts)));
    let (parker, unparker) = parking::pair();
    let waker = Waker::from(unparker);
    let (mut history, mut next_check) = (History::default(), Instant::now() + CHECK_EVERY);
    while (emptied.as_mut().poll(&mut Context::from_waker(&waker))).is_pending() {
        parker.park_deadline(next_check);
        if Instant::now() >= next_check {
            let mut left = set.list();
            left.retain(&counts);
            if history.have_all_stalled(&left) {
                return left;
            }
            next_check = Instant::now() + CHECK_EVERY;
        }
    }
    Vec::new()
}

/// The progress of each launch, by its address, and when that last changed.
#[derive(Default)]
struct History(HashMap<usize, (Progress, Instant)>);

impl History {
    /// One tree may be waiting for another, so none is given up while any can still end.
    fn have_all_stalled(&mut self, launches: &[Arc<dyn OwnedLaunch>]) -> bool {
        let mut latest = HashMap::new();
        for launched in launches {
            let address = Arc::as_ptr(launched).addr();
            let progress = owner::snapshot(vec![launched.clone()], Phase::Closed).progress;
            let since = match self.0.get(&address) {
                Some(&(last, since)) if last == progress && !progress.has_real_timer => since,
                _ => Instant::now(),
            };
            latest.insert(address, (progress, since));
        }
        self.0 = latest;
        !launches.is_empty() && self.0.values().all(|(_, since)| since.elapsed() >= LIMIT)
    }
}
