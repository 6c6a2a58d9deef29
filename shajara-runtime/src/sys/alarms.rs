//! Alarms, which are wakers with deadlines, in the order that they are due.

use std::collections::BTreeMap;
use std::mem;
use std::task::Waker;

use super::Instant;
use crate::base::sharded::MAX_SHARDS;
use crate::error::call_out;

/// A deadline, and a serial number that orders timers with the same deadline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimerId {
    pub(crate) deadline: Instant,
    pub(crate) serial: u64,
}

/// A timer of the executor that polls a tree. It can wake that tree with no help from another thread.
pub(crate) trait ExecutorTimer: Send + Sync {
    /// Has `waker` woken at `deadline` or before, in place of any earlier setting. Returns false if it cannot.
    fn try_set(&mut self, deadline: Instant, waker: &Waker) -> bool;
}

pub(crate) struct Alarms {
    sorted: BTreeMap<TimerId, Waker>,
    serial: u64,
}

impl Alarms {
    pub(crate) const fn new() -> Self {
        Self::of_shard(0)
    }

    /// Makes alarms whose serial numbers all leave the remainder `index`.
    pub(super) const fn of_shard(index: usize) -> Self {
        Self {
            sorted: BTreeMap::new(),
            serial: index as u64,
        }
    }

    pub(crate) fn set(&mut self, deadline: Instant, waker: Waker) -> TimerId {
        // The remainder stays the index of the shard.
        self.serial += MAX_SHARDS as u64;
        let serial = self.serial;
        let id = TimerId { deadline, serial };
        self.sorted.insert(id, waker);
        id
    }

    pub(crate) fn unset(&mut self, id: TimerId) -> Option<Waker> {
        self.sorted.remove(&id)
    }

    pub(crate) fn next(&self) -> Option<Instant> {
        self.sorted.first_key_value().map(|(id, _)| id.deadline)
    }

    pub(crate) fn take_due(&mut self, now: Instant) -> Vec<Waker> {
        let next_due = || {
            Some(
                self.sorted
                    .first_entry()
                    .filter(|it| it.key().deadline <= now)?
                    .remove(),
            )
        };
        std::iter::from_fn(next_due).collect()
    }

    pub(crate) fn take_all(&mut self) -> Vec<Waker> {
        mem::take(&mut self.sorted).into_values().collect()
    }
}

pub(crate) fn wake_all(wakers: Vec<Waker>) {
    for waker in wakers {
        call_out(|| waker.wake());
    }
}
