//! Tracks which trees of a run are parked: its root tree, and those of its `parallel!`s.
//!
//! The virtual clock may jump, and a stall may be declared, only when all of them are. A tree
//! counts as busy from before it reads its inbox, and a parked tree with a message counts as busy
//! too, so a message on its way is never missed.

use std::collections::HashMap;
use std::time::Duration;

use crate::base::sync::{Arc, Mutex};
use crate::kernel::schedule::TreeHandle;
use crate::kernel::time::Clock;
use crate::sys::Instant;

pub(crate) struct IdleTracker(Mutex<Count>);

struct Count {
    busy: usize,
    /// The parked trees, by the address of their handle.
    parked: HashMap<usize, Arc<TreeHandle>>,
    /// When a tree last did anything, in real time.
    since: Instant,
}

impl Count {
    fn is_last_awake(&self) -> bool {
        self.busy == 1 && !self.parked.values().any(|handle| handle.is_notified())
    }
}

impl IdleTracker {
    /// Makes a tracker with one busy tree.
    pub(crate) fn new() -> Arc<Self> {
        let count = Count {
            busy: 1,
            parked: HashMap::new(),
            since: Instant::now(),
        };
        Arc::new(Self(Mutex::new(count)))
    }

    /// Counts a tree that a busy tree has started.
    pub(crate) fn add(&self) {
        self.0.lock().busy += 1;
    }

    /// Stops counting a tree whose end its parent tree has seen. It counted as busy until now.
    pub(crate) fn remove(&self) {
        self.0.lock().busy -= 1;
    }

    pub(crate) fn is_last_awake(&self) -> bool {
        self.0.lock().is_last_awake()
    }

    /// Counts the tree as parked, and returns the earliest time that a stall can have begun.
    /// Returns `None`, and leaves the tree busy, if this tree should move the virtual clock
    /// instead.
    pub(crate) fn park(
        &self,
        handle: &Arc<TreeHandle>,
        worked: bool,
        clock: &Clock,
    ) -> Option<Instant> {
        let mut count = self.0.lock();
        if worked || count.busy > 1 {
            count.since = Instant::now();
        }
        if count.is_last_awake() && !handle.is_notified() && clock.can_jump() {
            return None;
        }
        count.busy -= 1;
        count
            .parked
            .insert(Arc::as_ptr(handle).addr(), handle.clone());
        Some(count.since)
    }

    /// Counts a parked tree as busy, and returns how long all the trees had been parked.
    pub(crate) fn unpark(&self, handle: &Arc<TreeHandle>) -> Duration {
        let mut count = self.0.lock();
        count.parked.remove(&Arc::as_ptr(handle).addr());
        count.busy += 1;
        if count.busy == 1 {
            count.since.elapsed()
        } else {
            Duration::ZERO
        }
    }
}
