//! Which trees of a run are at rest: its root, and those of its `parallel!`s.
//!
//! The virtual clock may jump, and a stall may be declared, only when all of them are. A tree
//! counts as busy from before it reads its inbox, and a resting tree with mail counts as busy too,
//! so a message on its way is never missed.

use std::collections::HashMap;
use std::time::Duration;

use crate::base::sync::{Arc, Mutex};
use crate::kernel::schedule::TreeHandle;
use crate::kernel::time::Clock;
use crate::sys::Instant;

pub(crate) struct IdleTracker(Mutex<Count>);

struct Count {
    busy: usize,
    /// By the address of their inbox.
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
    /// With one busy tree.
    pub(crate) fn new() -> Arc<Self> {
        let count = Count {
            busy: 1,
            parked: HashMap::new(),
            since: Instant::now(),
        };
        Arc::new(Self(Mutex::new(count)))
    }

    /// A busy tree starts another.
    pub(crate) fn add(&self) {
        self.0.lock().busy += 1;
    }

    /// A busy tree has heard of the end of another, which counted as busy until now.
    pub(crate) fn remove(&self) {
        self.0.lock().busy -= 1;
    }

    pub(crate) fn is_last_awake(&self) -> bool {
        self.0.lock().is_last_awake()
    }

    /// Counts the tree as resting, and gives the earliest time that a stall can have begun. If it
    /// is for this tree to move the clock instead, it stays busy and gets `None`.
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

    /// Counts a resting tree as busy. Gives how long all had been at rest.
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
