//! Scopes that have no slots in a tree, and may never need any.
//!
//! Most scopes only call routines, run a few arms and wait for futures. The caller of such a *thin* scope
//! polls its entry in place, on the caller's own stack, and all of them share one waker. They hang from a
//! [`Base`]: a process, or a launch whose tree has not been built.
//!
//! Any other operation reaches the tree through [`current`](super::current), which first *promotes* the
//! scopes, and so does whatever cancels their base. So nothing here spawns, or cancels a frame that has cleanup.
//!
//! This file has all the thin scopes of one base, and `scope` has the record of each. `emitter` does the like
//! for the frame of a flow that has been promoted.

mod arms;
mod base;
mod cancel;
mod cleanup;
mod describe;
mod emitter;
mod fail;
mod flows;
mod frame;
mod history;
mod journal;
mod open;
mod poll;
mod promote;
mod scope;
mod stored;
mod waker;

use std::cell::Cell;

use self::journal::ThinJournal;
use self::scope::ThinScope;
use super::counters::Tally;
use crate::error::{PartialTrace, ScopeError};
use crate::kernel::task::Task;
use crate::sys::{Stamp, TimerId};

pub(crate) use self::arms::NextArm;
pub(in crate::kernel) use self::base::{Base, Unbuilt};
pub(super) use self::emitter::ThinEmitter;
pub(super) use self::fail::ThinFailure;
pub(in crate::kernel) use self::history::History;
pub(in crate::kernel) use self::open::is_allowed;
pub(super) use self::open::try_open;
pub(in crate::kernel) use self::poll::{Step, ThinPoll};
pub(in crate::kernel) use self::scope::ThinKind;

/// Every wake-up polls each frame that waits, so there are only a few (rule 28).
const MAX_SCOPES: u8 = 20;
/// How many records the scopes may have, vacant ones included, and how many they keep for their next base.
const MAX_RECORDS: u8 = 64;
const RECORDS_KEPT: u8 = 32;

pub(in crate::kernel) struct ThinScopes {
    /// The root of a launch, or the child scope of a process.
    root: ThinScope,
    /// How many scopes are open below the root, and how many records there are. A source daemon has only a record.
    below: Cell<u8>,
    records: Cell<u8>,
    /// Whether the scopes may stay thin while they wait, and their arms run ahead of the queue.
    may_wait: bool,
    /// Whether another thread may hold the root's `Join`, and use it during a poll.
    pub(crate) is_shared: bool,
    /// Whether any scope has ever suspended with cleanup.
    has_had_cleanup: Cell<bool>,
    /// Whether any has ever been that of a `consume!`.
    has_had_flow: Cell<bool>,
    /// Under a process: the tree's timer that promotes them at their earliest deadline, and when the
    /// process began to wait for them.
    timer: Cell<Option<TimerId>>,
    opened: Cell<Stamp>,
    /// Only the scopes of a launch can have one. A recorded tree opens no thin scope.
    journal: Option<ThinJournal>,
    /// Under a launch: the trace that its tree would have pending.
    trace: Cell<Option<PartialTrace>>,
    /// The error of a scope that has just failed, until its caller takes it.
    error: Cell<Option<ScopeError>>,
    pub(crate) tally: Tally,
}

/// What their base can ask.
impl ThinScopes {
    /// Makes scopes whose root is vacant.
    pub(crate) fn new() -> Self {
        Self {
            root: ThinScope::vacant(),
            below: Cell::new(0),
            records: Cell::new(0),
            may_wait: true,
            is_shared: false,
            has_had_cleanup: Cell::new(false),
            has_had_flow: Cell::new(false),
            timer: Cell::new(None),
            opened: Cell::new(Stamp::NONE),
            journal: None,
            trace: Cell::new(None),
            error: Cell::new(None),
            tally: Tally::default(),
        }
    }

    /// Gives the vacant root the entry of a launch.
    #[inline]
    pub(crate) fn open_root(&mut self, entry: Task, may_wait: bool) {
        self.may_wait = may_wait;
        self.add_root(entry, ThinKind::Plain);
    }

    /// Readies the scopes of a launch, which have ended or have been promoted, for another.
    #[inline]
    pub(crate) fn recycle_root(&mut self) {
        (self.journal, self.is_shared) = (None, false);
        self.trace.take();
        self.recycle();
    }

    /// The same, for those of a process.
    #[inline(always)]
    fn recycle(&mut self) {
        self.has_had_cleanup.set(false);
        self.has_had_flow.set(false);
        if self.records.get() > RECORDS_KEPT {
            self.root.free_records();
            self.records.set(0);
        }
    }

    /// Whether the root has ended, or has been promoted.
    pub(crate) fn has_ended(&self) -> bool {
        !self.root.is_open()
    }

    /// The earliest timer of any timeout or `sleep!`.
    #[inline]
    pub(crate) fn next_timer(&self) -> Option<TimerId> {
        let mut next = None;
        (self.root).for_each(&mut |scope| scope.note_timers(&mut next));
        next
    }

    /// Notes the time of the waits that have begun in this poll, for snapshots.
    #[inline]
    pub(crate) fn stamp_waits(&self, mut now: impl FnMut() -> Stamp) {
        self.root.for_each(&mut |scope| scope.stamp_wait(&mut now));
    }
}

/// The shape of the scopes.
impl ThinScopes {
    /// Opens a scope in the vacant root.
    #[inline(always)]
    fn add_root(&self, entry: Task, kind: ThinKind) {
        self.tally.open();
        self.root.open(kind);
        self.root.put_task(entry);
    }

    /// Returns a record for a new child scope or arm of `parent`, if there is room for one.
    #[inline(always)]
    fn vacancy<'a>(&self, parent: &'a ThinScope) -> Option<&'a ThinScope> {
        let is_full = self.below.get() + 1 >= MAX_SCOPES
            || self.journal.as_ref().is_some_and(ThinJournal::is_full);
        if is_full {
            return None;
        }
        let place = parent.place_after_children();
        if let Some(record) = place.get() {
            return Some(record);
        }
        (self.records.get() < MAX_RECORDS).then(|| {
            self.records.set(self.records.get() + 1);
            &**place.get_or_init(ThinScope::boxed)
        })
    }

    /// Opens a scope in the [`vacancy`](Self::vacancy) of `parent`. Its entry is not yet in it.
    #[inline(always)]
    fn add(&self, parent: &ThinScope, scope: &ThinScope, kind: ThinKind) {
        self.below.set(self.below.get() + 1);
        self.tally.open();
        scope.open(kind);
        parent.add_child();
    }

    /// Vacates the record of a scope that has ended.
    #[inline(always)]
    fn remove(&self, parent: Option<&ThinScope>, scope: &ThinScope) {
        scope.vacate();
        if let Some(parent) = parent {
            self.below.set(self.below.get() - 1);
            parent.remove_child();
        }
    }
}
