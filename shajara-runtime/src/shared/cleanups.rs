//! Counts the `defer!`s of the whole program that are waiting for something, for metrics.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use slotmap::DefaultKey;

use crate::base::arena::Arena;
use crate::base::sharded::Sharded;
use crate::sys::Instant;

#[derive(Default)]
pub(crate) struct WaitingCleanups {
    pub(crate) count: u64,
    /// How long ago the oldest first waited.
    pub(crate) longest: Duration,
}

impl WaitingCleanups {
    pub(crate) fn read() -> Self {
        let mut waiting = Self::default();
        for cleanups in CLEANUPS.iter().map(Cleanups::lock) {
            waiting.count += cleanups.len() as u64;
            let oldest = cleanups.values().min().map(Instant::elapsed);
            waiting.longest = waiting.longest.max(oldest.unwrap_or_default());
        }
        waiting
    }
}

static CLEANUPS: LazyLock<Sharded<Cleanups>> =
    LazyLock::new(|| Sharded::new(|_| Cleanups::default()));

/// When each cleanup that is waiting first waited.
#[derive(Default)]
struct Cleanups(Mutex<Arena<DefaultKey, Instant>>);

impl Cleanups {
    fn lock(&self) -> MutexGuard<'_, Arena<DefaultKey, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Counts a cleanup until it is dropped. It is one word, since every `defer!` has room for it.
pub(crate) struct InCleanup(Box<(&'static Cleanups, DefaultKey)>);

impl InCleanup {
    pub(crate) fn new() -> Self {
        let (shard, now) = (CLEANUPS.local(), Instant::now());
        let key = shard.lock().insert(now);
        Self(Box::new((shard, key)))
    }
}

impl Drop for InCleanup {
    fn drop(&mut self) {
        let mut cleanups = self.0.0.lock();
        cleanups.remove(self.0.1);
        cleanups.trim();
    }
}
