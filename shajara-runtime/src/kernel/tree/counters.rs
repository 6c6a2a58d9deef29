//! Counts the scopes of the whole program, for metrics.
//!
//! A tree counts in plain fields, and adds those to its thread's shard at the end of each poll.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::{array, mem};

use super::End;
use crate::base::sharded::Sharded;

/// Returns how many scopes are open, and how many have ended with each [`End`], which is the index.
pub(crate) fn count_scopes() -> (u64, [u64; 4]) {
    let sum = |count: &dyn Fn(&Shard) -> &AtomicU64| {
        SHARDS.iter().map(|it| count(it).load(Acquire)).sum::<u64>()
    };
    // A scope's start is added before its end, so the ends are read first.
    let ended: [u64; 4] = array::from_fn(|end| sum(&|shard| &shard.ended[end]));
    let open = sum(&|shard| &shard.opened).saturating_sub(ended.iter().sum());
    (open, ended)
}

static SHARDS: LazyLock<Sharded<Shard>> = LazyLock::new(|| Sharded::new(|_| Shard::default()));

#[derive(Default)]
struct Shard {
    opened: AtomicU64,
    ended: [AtomicU64; 4],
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

    /// Moves the counts of `other` to this.
    #[inline(always)]
    pub(in crate::kernel) fn take_from(&mut self, other: &mut Self) {
        let Self { opened, ended } = mem::take(other);
        self.opened += opened;
        for (total, count) in self.ended.iter_mut().zip(ended) {
            *total += count;
        }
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
