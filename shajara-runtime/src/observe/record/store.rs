//! Keeps a recording's segments within its size, in a store for each core.
//!
//! A store takes its *allowance* from the recording's size a piece at a time, so one busy core may use
//! nearly all. When none is left it evicts from itself, and from the others only to reach an even share.
//! So a full recording's cores share no lock, and write to no shared memory.
//!
//! A segment is counted until it is dropped. An evicted one therefore stays, and still counts, for as
//! long as a segment under it is kept.
//!
//! A store may be locked while a segment is, and never the other way round.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::atomic::AtomicUsize;
use std::{mem, ptr};

use slotmap::DefaultKey;

use super::Dropped;
use super::segment::Segment;
use crate::base::arena::Arena;
use crate::base::sharded::Sharded;
use crate::base::sync::{Arc, AtomicBool, AtomicU64, Mutex, MutexGuard, Ordering::*};
use crate::shared::Clock;
use crate::sys::Stamp;

/// What the cores of one recording share.
pub(super) struct Core {
    pub(super) clock: Clock,
    pub(super) began: Stamp,
    pub(super) limit: usize,
    pub(super) subject: Subject,
    pub(super) is_closed: AtomicBool,
    /// Numbers the events on the virtual clock, where their times do not order them.
    pub(super) steps: AtomicU64,
    /// The bytes that no store has taken.
    free: AtomicUsize,
    /// Whether a reader holds the segments, so that evicting one would free nothing.
    is_read: AtomicBool,
    stores: Sharded<Mutex<Store>>,
}

/// What a recording is of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    Program,
    Run,
}

/// A segment's way to its store. Each store has its own, so that cores share no reference count.
#[repr(align(128))]
pub(super) struct Lane {
    pub(super) core: Arc<Core>,
    index: usize,
    /// The bytes of the store's segments.
    pub(super) used: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Store {
    index: usize,
    /// `None` before the store's first segment, and once the recording is closed.
    lane: Option<Arc<Lane>>,
    allowance: usize,
    pub(super) open: Arena<DefaultKey, Arc<Segment>>,
    /// The segments that went well, oldest first. Those that leave may pass to `slow`.
    recent: Queue,
    /// By length, and then by age.
    slow: BTreeMap<(u64, Reverse<u64>), Kept>,
    handled: Queue,
    failed: Queue,
    slow_bytes: usize,
    /// How many segments have passed to `slow`.
    promotions: u64,
    /// All that the trees which have ended here, or were refused, held.
    pub(super) seen: Dropped,
}

/// The worst that has happened in a segment.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trouble {
    #[default]
    None,
    /// A failure that the segment's own work handled.
    Handled,
    Failed,
}

/// Segments in the order they ended.
#[derive(Default)]
struct Queue {
    kept: VecDeque<Kept>,
    bytes: usize,
}

impl Queue {
    fn pop(&mut self) -> Option<Kept> {
        self.kept
            .pop_front()
            .inspect(|kept| self.bytes -= kept.bytes)
    }
}

/// A segment that has ended.
pub(super) struct Kept {
    pub(super) segment: Arc<Segment>,
    pub(super) bytes: usize,
    /// How long it was open.
    pub(super) nanos: u64,
}

impl Core {
    pub(super) fn new(clock: Clock, limit: usize, subject: Subject) -> Arc<Self> {
        let store = |index| Store {
            index,
            ..Store::default()
        };
        Arc::new(Self {
            began: Stamp::new(clock.now()),
            clock,
            limit,
            subject,
            is_closed: AtomicBool::new(false),
            steps: AtomicU64::new(0),
            free: AtomicUsize::new(limit),
            is_read: AtomicBool::new(false),
            stores: Sharded::new(|index| Mutex::new(store(index))),
        })
    }

    /// Reads the clock.
    #[inline]
    pub(super) fn nanos(&self) -> u64 {
        Stamp::new(self.clock.now()).nanos_since(self.began)
    }

    /// Locks this thread's store, unless the recording is closed.
    pub(super) fn local(self: &Arc<Self>) -> Option<(MutexGuard<'_, Store>, Arc<Lane>)> {
        let mut store = self.stores.local().lock();
        if self.is_closed.load(SeqCst) {
            return None;
        }
        let index = store.index;
        let new = || {
            let (core, used) = (self.clone(), AtomicUsize::new(0));
            Arc::new(Lane { core, index, used })
        };
        let lane = store.lane.get_or_insert_with(new).clone();
        Some((store, lane))
    }

    /// Calls `copy` once with each segment that is kept, or is above one that is. `copy` returns what
    /// the segment's tree has held, if that has yet to be added to a store's count.
    pub(super) fn read(&self, seen: &mut Dropped, mut copy: impl FnMut(&Segment) -> Dropped) {
        self.is_read.store(true, SeqCst);
        let mut segments = Vec::new();
        for store in self.stores.iter().map(Mutex::lock) {
            let queues = [&store.recent, &store.handled, &store.failed];
            let kept = queues.into_iter().flat_map(|queue| &queue.kept);
            let kept = kept.chain(store.slow.values()).map(|kept| &kept.segment);
            segments.extend(kept.chain(store.open.values()).cloned());
            seen.add(store.seen);
        }
        let mut copied = HashSet::new();
        for segment in &segments {
            let ancestry = std::iter::successors(Some(&**segment), |it| it.parent.as_deref());
            for segment in ancestry.take_while(|&it| copied.insert(ptr::from_ref(it))) {
                seen.add(copy(segment));
            }
        }
        drop(segments);
        self.is_read.store(false, SeqCst);
    }

    /// Frees the segments, which also ends the cycle from a store through its lane.
    pub(super) fn close(&self) {
        self.is_closed.store(true, SeqCst);
        for store in self.stores.iter() {
            let _dropped_unlocked = mem::take(&mut *store.lock());
        }
    }
}

impl Lane {
    pub(super) fn store(&self) -> MutexGuard<'_, Store> {
        self.core.stores.get(self.index).lock()
    }
}

impl Store {
    /// Makes room for `bytes` more, and returns whether it could. The caller then counts them.
    pub(super) fn make_room(&mut self, lane: &Lane, bytes: usize) -> bool {
        while lane.used.load(Relaxed) + bytes > self.allowance {
            if self.take_free(&lane.core) {
                continue;
            }
            if lane.core.is_read.load(SeqCst) {
                break;
            }
            if !self.take_from_others(&lane.core) && !self.evict() {
                return false;
            }
        }
        true
    }

    /// The same, for more events of a segment that is open. Those may not crowd out the past.
    pub(super) fn make_room_to_grow(&mut self, lane: &Lane, bytes: usize) -> bool {
        let wanted = lane.used.load(Relaxed) + bytes;
        while wanted > self.allowance && self.take_free(&lane.core) {}
        let past = self.recent.bytes + self.slow_bytes + self.handled.bytes + self.failed.bytes;
        let open = wanted.saturating_sub(past);
        wanted <= self.allowance || open <= self.allowance / 2 && self.make_room(lane, bytes)
    }

    pub(super) fn keep(&mut self, kept: Kept, trouble: Trouble) {
        let queue = match trouble {
            Trouble::None => &mut self.recent,
            Trouble::Handled => &mut self.handled,
            Trouble::Failed => &mut self.failed,
        };
        queue.bytes += kept.bytes;
        queue.kept.push_back(kept);
    }

    fn take_free(&mut self, core: &Core) -> bool {
        let piece = |free: usize| free.min(core.limit / 256 + 1);
        let take = |free| (free > 0).then(|| free - piece(free));
        let taken = core.free.fetch_update(Relaxed, Relaxed, take).map(piece);
        self.allowance += taken.unwrap_or(0);
        taken.is_ok()
    }

    /// Takes allowance from a store that has more than an even share, if this one has less.
    fn take_from_others(&mut self, core: &Core) -> bool {
        let share = core.limit / core.stores.len();
        if self.allowance >= share {
            return false;
        }
        for mut other in core.stores.iter().filter_map(Mutex::try_lock) {
            let Some(lane) = other.lane.clone().filter(|_| other.allowance > share) else {
                continue;
            };
            let wanted = (other.allowance - share).min(core.limit / 256 + 1);
            let is_full = |allowance| lane.used.load(Relaxed) + wanted > allowance;
            while is_full(other.allowance) && other.evict() {}
            let taken = wanted.min(other.allowance.saturating_sub(lane.used.load(Relaxed)));
            other.allowance -= taken;
            self.allowance += taken;
            if taken > 0 {
                return true;
            }
        }
        false
    }

    /// Forgets one segment, or moves it to `slow`. Returns false if there is none to spare.
    ///
    /// What went well goes first, down to an eighth of the allowance for the newest and another for the
    /// slowest. Handled failures go next, down to an eighth, and then the others, down to a quarter.
    fn evict(&mut self) -> bool {
        let eighth = self.allowance / 8;
        if self.slow_bytes > eighth {
            self.evict_slow()
        } else if self.recent.bytes > eighth {
            self.evict_recent()
        } else if self.handled.bytes > eighth {
            self.handled.pop().is_some()
        } else if self.failed.bytes > 2 * eighth {
            self.failed.pop().is_some()
        } else {
            self.evict_recent() || self.evict_slow()
        }
    }

    fn evict_recent(&mut self) -> bool {
        let Some(kept) = self.recent.pop() else {
            return false;
        };
        let fastest = self.slow.first_key_value().map_or(0, |(key, _)| key.0);
        if kept.nanos > fastest || self.slow_bytes + kept.bytes <= self.allowance / 8 {
            self.promotions += 1;
            self.slow_bytes += kept.bytes;
            self.slow
                .insert((kept.nanos, Reverse(self.promotions)), kept);
        }
        true
    }

    fn evict_slow(&mut self) -> bool {
        let fastest = self.slow.pop_first();
        fastest
            .map(|(_, kept)| self.slow_bytes -= kept.bytes)
            .is_some()
    }
}
