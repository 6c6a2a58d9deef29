//! The order of ready processes under a seed.
//!
//! Half of all seeds pick any ready process, each time. That almost never lets one process fall far behind
//! another. So the other half give each process a priority, as the PCT algorithm does: the highest runs, and
//! now and then it is demoted below all others. A rare free draw keeps any from starving.

use std::collections::{HashMap, VecDeque};

use fastrand::Rng;
use slotmap::Key;

use crate::kernel::task::ProcessKey;

/// How many ready processes are compared, so that a draw costs the same however many there are.
const CANDIDATES: usize = 32;
/// The longest mean run between two demotions, as a power of two.
const LONGEST_RUN: u32 = 13;
/// How many demotions are remembered.
const REMEMBERED: usize = 1024;

pub(super) struct Shuffle {
    rng: Rng,
    priorities: Option<Priorities>,
}

struct Priorities {
    salt: u64,
    /// One draw in this many demotes the process that it picks.
    mean_run: u64,
    /// The priorities of demoted processes. They are negative, and all others positive.
    demoted: HashMap<ProcessKey, i64>,
    lowest: i64,
}

impl Shuffle {
    pub(super) fn new(seed: u64) -> Box<Self> {
        let mut rng = Rng::with_seed(seed);
        let priorities = rng.bool().then(|| Priorities {
            salt: rng.u64(..),
            mean_run: 1 << rng.u32(2..=LONGEST_RUN),
            demoted: HashMap::new(),
            lowest: 0,
        });
        Box::new(Self { rng, priorities })
    }

    /// Returns the place in `ready` of the process to poll next. Numbers are drawn as `u64`s, so that a
    /// seed means the same on every platform.
    pub(super) fn draw(&mut self, ready: &VecDeque<ProcessKey>) -> usize {
        let Self { rng, priorities } = self;
        // New processes could otherwise keep a demoted one waiting for ever.
        let is_free = priorities
            .as_ref()
            .is_none_or(|it| rng.u64(0..2 * it.mean_run) == 0);
        let mut any = || rng.u64(0..ready.len() as u64) as usize;
        let Some(priorities) = priorities.as_mut().filter(|_| !is_free) else {
            return any();
        };
        let is_short = ready.len() <= CANDIDATES;
        let places =
            (0..ready.len().min(CANDIDATES)).map(|place| if is_short { place } else { any() });
        let best = places
            .max_by_key(|&place| priorities.of(ready[place]))
            .unwrap_or(0);
        if rng.u64(0..priorities.mean_run) == 0 {
            priorities.demote(ready[best]);
        }
        best
    }

    pub(super) fn below(&mut self, n: usize) -> usize {
        self.rng.u64(0..n as u64) as usize
    }

    /// A seed for a tree that this one starts.
    pub(super) fn fork(&mut self) -> u64 {
        self.rng.u64(..)
    }
}

impl Priorities {
    fn of(&self, key: ProcessKey) -> i64 {
        let own = || Rng::with_seed(self.salt ^ key.data().as_ffi()).i64(1..);
        self.demoted.get(&key).copied().unwrap_or_else(own)
    }

    fn demote(&mut self, key: ProcessKey) {
        if self.demoted.len() == REMEMBERED {
            self.demoted.clear();
            self.salt = self.salt.rotate_left(1);
        }
        self.lowest -= 1;
        self.demoted.insert(key, self.lowest);
    }
}
