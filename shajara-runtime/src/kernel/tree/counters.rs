//! Counts the scopes and cleanups of the whole program, for metrics.
//!
//! A tree counts in plain fields, and adds those to its thread's shard at the end of each poll.

use std::sync::atomic::{AtomicU64, Ordering::*};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{array, mem};

use slotmap::DefaultKey;

use super::End;
use crate::base::arena::Arena;
use crate::base::sharded::Sharded;
use crate::sys::Instant;

/// What [`counters`] returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// The scopes that are open now. A launch is a scope, and so is each `timeout!`, arm or item in it.
    pub open: u64,
    /// The scopes that have given a value.
    pub done: u64,
    /// The scopes that have failed. One error counts in each scope that it is passed up through.
    pub failed: u64,
    /// The scopes that were cancelled, with no failure.
    pub canceled: u64,
    /// The scopes whose own timeout expired, with no failure.
    pub timed_out: u64,
    /// The `defer!`s that are waiting for something now.
    pub in_cleanup: u64,
    /// How long ago, in real time, the oldest of those first waited.
    pub oldest_cleanup: Duration,
}

/// Counts the scopes and cleanups of every tree in the program. Counting is always on.
///
/// A tree adds its counts each time that it yields or waits, so those of a poll under way are missing.
///
/// ```
/// use shajara::prelude::*;
///
/// let before = shajara::counters();
/// shajara::run(work!(|| _ = timeout!(1ms, || sleep!(60min)))).unwrap();
/// assert_eq!(shajara::counters().timed_out, before.timed_out + 1);
/// ```
pub fn counters() -> Counters {
    let sum = |count: &dyn Fn(&Shard) -> &AtomicU64| {
        SHARDS.iter().map(|it| count(it).load(Acquire)).sum::<u64>()
    };
    // A scope's start is added before its end, so the ends are read first.
    let ended: [u64; 4] = array::from_fn(|end| sum(&|shard| &shard.ended[end]));
    let mut counters = Counters {
        open: sum(&|shard| &shard.opened).saturating_sub(ended.iter().sum()),
        done: ended[End::Done as usize],
        failed: ended[End::Failed as usize],
        canceled: ended[End::Canceled as usize],
        timed_out: ended[End::TimedOut as usize],
        ..Counters::default()
    };
    for cleanups in SHARDS.iter().map(Shard::cleanups) {
        counters.in_cleanup += cleanups.len() as u64;
        let oldest = cleanups.values().min().map(Instant::elapsed);
        counters.oldest_cleanup = counters.oldest_cleanup.max(oldest.unwrap_or_default());
    }
    counters
}

static SHARDS: LazyLock<Sharded<Shard>> = LazyLock::new(|| Sharded::new(|_| Shard::default()));

#[derive(Default)]
struct Shard {
    opened: AtomicU64,
    ended: [AtomicU64; 4],
    cleanups: Mutex<Arena<DefaultKey, Instant>>,
}

impl Shard {
    fn cleanups(&self) -> MutexGuard<'_, Arena<DefaultKey, Instant>> {
        self.cleanups.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The counts of one tree that have yet to be added.
#[derive(Default)]
pub(crate) struct Tally {
    pub(in crate::kernel) opened: u64,
    ended: [u64; 4],
}

impl Tally {
    #[inline(always)]
    pub(in crate::kernel) fn end(&mut self, end: End) {
        self.ended[end as usize] += 1;
    }

    #[inline]
    pub(in crate::kernel) fn flush(&mut self) {
        if self.opened > 0 || self.ended != [0; 4] {
            self.add_to(SHARDS.local());
        }
    }

    #[inline]
    fn add_to(&mut self, shard: &Shard) {
        let Self { opened, ended } = mem::take(self);
        if opened > 0 {
            shard.opened.fetch_add(opened, Release);
        }
        for (total, count) in shard.ended.iter().zip(ended) {
            if count > 0 {
                total.fetch_add(count, Release);
            }
        }
    }
}

/// Counts a cleanup until it is dropped. It is one word, since every `defer!` has room for it.
pub(crate) struct InCleanup(Box<(&'static Shard, DefaultKey)>);

impl InCleanup {
    pub(crate) fn new() -> Self {
        let (shard, now) = (SHARDS.local(), Instant::now());
        let key = shard.cleanups().insert(now);
        Self(Box::new((shard, key)))
    }
}

impl Drop for InCleanup {
    fn drop(&mut self) {
        let mut cleanups = self.0.0.cleanups();
        cleanups.remove(self.0.1);
        cleanups.trim();
    }
}
