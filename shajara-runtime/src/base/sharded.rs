//! One value for each core, so that threads which use their own rarely meet on a lock.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::sync::thread;

/// The most shards that a value has.
pub(crate) const MAX_SHARDS: usize = 256;

pub(crate) struct Sharded<T>(Box<[Padded<T>]>);

/// Keeps neighbouring shards out of each other's cache lines.
#[repr(align(128))]
struct Padded<T>(T);

/// How many threads the program can run at once.
pub(crate) fn core_count() -> usize {
    static COUNT: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    *COUNT
}

/// How many shards a value has, which is a power of two.
pub(crate) fn shard_count() -> usize {
    // There are more threads than cores: the executor's workers, the main thread and the pools.
    (2 * core_count()).next_power_of_two().min(MAX_SHARDS)
}

/// Returns this thread's index among `count` shards. Threads are given shards in turn.
#[inline]
pub(crate) fn shard_of_thread(count: usize) -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static NUMBER: Cell<Option<usize>> = const { Cell::new(None) };
    }
    let number = NUMBER
        .get()
        .unwrap_or_else(|| THREADS.fetch_add(1, Relaxed));
    NUMBER.set(Some(number));
    number & (count - 1)
}

impl<T> Sharded<T> {
    /// Calls `make` with the index of each shard.
    pub(crate) fn new(make: impl FnMut(usize) -> T) -> Self {
        Self((0..shard_count()).map(make).map(Padded).collect())
    }

    /// Returns the shard of this thread.
    pub(crate) fn local(&self) -> &T {
        self.get(shard_of_thread(self.0.len()))
    }

    /// Returns the shard whose index is `number`, modulo their count.
    pub(crate) fn get(&self, number: usize) -> &T {
        &self.0[number & (self.0.len() - 1)].0
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|shard| &shard.0)
    }
}
