//! Counts the scopes of the whole program, for metrics.
//!
//! A tree counts in plain fields, and adds those to its thread's shard at the end of each poll. Only one
//! thread at a time writes to a shard, so that takes no atomic addition.

use std::array;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::End;

/// How many scopes are open, and how many have ended in each way.
pub(crate) struct ScopeCounts {
    pub(crate) open: u64,
    ended: [u64; 4],
}

impl ScopeCounts {
    pub(crate) fn read() -> Self {
        let shards = shards();
        let sum = |count: &dyn Fn(&Shard) -> &AtomicU64| {
            let counts = shards.all.iter().map(|it| count(it).load(Acquire));
            counts.sum::<u64>()
        };
        // A scope's start is added before its end, so the ends are read first.
        let ended: [u64; 4] = array::from_fn(|end| sum(&|shard| &shard.ended[end]));
        let open = sum(&|shard| &shard.opened).saturating_sub(ended.iter().sum());
        Self { open, ended }
    }

    pub(crate) fn ended(&self, end: End) -> u64 {
        self.ended[end as usize]
    }
}

/// Its alignment keeps it out of its neighbours' cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Shard {
    opened: AtomicU64,
    ended: [AtomicU64; 4],
}

/// There are as many as threads have ever counted at once.
struct Shards {
    all: Vec<&'static Shard>,
    unused: Vec<&'static Shard>,
}

fn shards() -> MutexGuard<'static, Shards> {
    static SHARDS: Mutex<Shards> = Mutex::new(Shards {
        all: Vec::new(),
        unused: Vec::new(),
    });
    SHARDS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The right to write to a shard.
struct OwnShard(&'static Shard);

std::thread_local! {
    static OF_THREAD: OwnShard = OwnShard::take();
}

impl OwnShard {
    #[cold]
    fn take() -> Self {
        let mut shards = shards();
        Self(shards.unused.pop().unwrap_or_else(|| {
            let new = Box::leak(Box::default());
            shards.all.push(new);
            new
        }))
    }

    #[inline(always)]
    fn add(&self, tally: &Tally) {
        let add = |total: &AtomicU64, count| total.store(total.load(Relaxed) + count, Release);
        add(&self.0.opened, tally.opened.take());
        for (total, count) in self.0.ended.iter().zip(&tally.ended) {
            add(total, count.take());
        }
    }
}

impl Drop for OwnShard {
    fn drop(&mut self) {
        shards().unused.push(self.0);
    }
}

/// The counts of one tree that have yet to be added.
#[derive(Default)]
pub(crate) struct Tally {
    opened: Cell<u64>,
    ended: [Cell<u64>; 4],
}

impl Tally {
    #[inline(always)]
    pub(in crate::kernel) fn open(&self) {
        self.opened.update(|count| count + 1);
    }

    /// Takes back the latest calls of `open`.
    pub(in crate::kernel) fn forget_opened(&self, scopes: u64) {
        self.opened.update(|count| count - scopes);
    }

    #[inline(always)]
    pub(in crate::kernel) fn end(&self, end: End) {
        self.ended[end as usize].update(|count| count + 1);
    }

    /// Moves the counts of `other` to this.
    #[inline(always)]
    pub(in crate::kernel) fn take_from(&self, other: &Self) {
        // Testing each count keeps it from being loaded with its neighbour, which would stall the processor
        // right after a store.
        let take = |total: &Cell<u64>, count: &Cell<u64>| {
            if count.get() > 0 {
                total.set(total.get() + count.take());
            }
        };
        take(&self.opened, &other.opened);
        for (total, count) in self.ended.iter().zip(&other.ended) {
            take(total, count);
        }
    }

    #[inline]
    pub(in crate::kernel) fn flush(&self) {
        // A thread that is ending may have given its shard back.
        if OF_THREAD.try_with(|shard| shard.add(self)).is_err() {
            OwnShard::take().add(self);
        }
    }
}
