//! The record of one thin scope, and of its entry.
//!
//! A record owns those below it, which never move. So a poll refers to each directly, while the frames that
//! it runs open and end others. A record that is vacated stays, for the next scope in its place.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::{iter, mem, ptr};

use slotmap::Key;

use super::fail::ThinFailure;
use super::journal::Shown;
use crate::base::label::{Label, Site};
use crate::base::sync::Arc;
use crate::kernel::task::{ProcessKey, Task, ThinPort};
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::traces::CallTraces;
use crate::kernel::tree::wait::Owner;
use crate::kernel::tree::{ArmKey, ArmMode, Cause};
use crate::sys::{Stamp, TimerId};

pub(super) struct ThinScope {
    /// Is taken out for each poll.
    task: Cell<Option<Task>>,
    pub(super) kind: Cell<ThinKind>,
    is_open: Cell<bool>,
    /// Whether the entry has its value, and has waited in its cleanup since.
    pub(super) is_decided: Cell<bool>,
    /// How many of the records below it are open.
    children: Cell<u8>,
    /// How often the entry has suspended.
    pub(super) waits: Cell<u8>,
    /// For a coordinator, how many arms it has polled and left waiting since it was woken.
    pub(super) polled_arms: Cell<u8>,
    /// For a coordinator, whether an arm has cancelled the others with its value.
    pub(super) has_winner: Cell<bool>,
    /// For a source daemon, whether its flow has been polled since the root last suspended.
    pub(super) is_polled: Cell<bool>,
    /// Why the scope was cancelled, if it was. Its frame and those in it are then dropped.
    pub(super) stop: Cell<Option<Cause>>,
    /// How the last poll ended, where and when.
    pub(super) suspension: Cell<PollFlags>,
    pub(super) mark: Cell<Option<&'static Site>>,
    pub(super) since: Cell<Stamp>,
    /// The entry's process, from its promotion until its frame has left the stack.
    pub(super) process: Cell<ProcessKey>,
    pub(super) shown: Shown,
    cold: OnceCell<Box<RefCell<ColdThin>>>,
    /// The place of the one child scope, or of the oldest arm.
    first_below: Place,
    /// That of the next arm, or of the source daemon of a `consume!`.
    beside: Place,
}

pub(super) type Place = OnceCell<Box<ThinScope>>;

/// No user code runs while this is borrowed.
#[derive(Default)]
pub(super) struct ColdThin {
    /// The awaited routines that the entry was last suspended in.
    pub(super) calls: Vec<poll_flags::Call>,
    /// The timer of the `sleep!` that the entry waits in. Only promotion sets it.
    pub(super) sleep: Option<TimerId>,
    /// The owner of the scope's channels and promises. One that has none left serves the next scope too.
    pub(super) owner: Option<Arc<Owner>>,
    /// That of a source daemon's flow.
    pub(super) port: Option<Arc<dyn ThinPort>>,
    pub(super) traces: CallTraces,
    pub(super) failure: Option<ThinFailure>,
}

/// The scopes that can be thin.
#[derive(Clone, Copy)]
pub(in crate::kernel) enum ThinKind {
    Plain,
    Shield,
    /// Only promotion sets the timer.
    Timeout(TimerId),
    /// An async routine in the tail of its caller's closure work.
    TailCall,
    Arm(ArmMode, ArmKey),
    Consume,
    /// The source daemon of that, and the address of its port.
    Source(usize),
}

impl ThinScope {
    pub(super) fn vacant() -> Self {
        Self {
            task: Cell::new(None),
            kind: Cell::new(ThinKind::Plain),
            is_open: Cell::new(false),
            is_decided: Cell::new(false),
            children: Cell::new(0),
            waits: Cell::new(0),
            polled_arms: Cell::new(0),
            has_winner: Cell::new(false),
            is_polled: Cell::new(false),
            stop: Cell::new(None),
            suspension: Cell::new(PollFlags::empty()),
            mark: Cell::new(None),
            since: Cell::new(Stamp::NONE),
            process: Cell::new(ProcessKey::null()),
            shown: Shown::default(),
            cold: OnceCell::new(),
            first_below: Place::new(),
            beside: Place::new(),
        }
    }

    #[cold]
    pub(super) fn boxed() -> Box<Self> {
        Box::new(Self::vacant())
    }

    /// Readies a vacant record for a new scope.
    #[inline(always)]
    pub(super) fn open(&self, kind: ThinKind) {
        self.kind.set(kind);
        self.is_open.set(true);
        self.is_decided.set(false);
        self.children.set(0);
        self.waits.set(0);
        self.polled_arms.set(0);
        self.has_winner.set(false);
        self.is_polled.set(false);
        self.stop.set(None);
        self.suspension.set(PollFlags::empty());
        self.mark.set(None);
        self.since.set(Stamp::NONE);
    }

    #[inline(always)]
    pub(super) fn vacate(&self) {
        self.is_open.set(false);
    }

    /// Vacates this record and all below it. This recurses, but only as deep as thin scopes nest.
    pub(super) fn vacate_all(&self) {
        self.below().for_each(Self::vacate_all);
        self.vacate();
    }

    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        self.is_open.get()
    }

    #[inline(always)]
    pub(super) fn is_arm(&self) -> bool {
        matches!(self.kind.get(), ThinKind::Arm(..))
    }

    #[inline(always)]
    pub(super) fn is_source(&self) -> bool {
        matches!(self.kind.get(), ThinKind::Source(_))
    }

    /// Whether the entry is new, or has ceded. A coordinator passes on that its arms have.
    pub(super) fn is_ready(&self) -> bool {
        let has_ceded = self.suspension.get().contains(PollFlags::CEDED);
        self.waits.get() == 0 || has_ceded && !self.has_children()
    }

    #[inline(always)]
    pub(super) fn timeout(&self) -> Option<TimerId> {
        match self.kind.get() {
            ThinKind::Timeout(timer) => Some(timer),
            _ => None,
        }
    }

    /// Lowers `earliest` to the timer of the scope's timeout, or of its entry's `sleep!`.
    #[inline(always)]
    pub(super) fn note_timers(&self, earliest: &mut Option<TimerId>) {
        for timer in [self.timeout(), self.if_cold(|cold| cold.sleep)] {
            if timer.is_some_and(|timer| earliest.is_none_or(|earliest| timer < earliest)) {
                *earliest = timer;
            }
        }
    }

    /// Notes the time of a wait that has just begun.
    #[inline(always)]
    pub(super) fn stamp_wait(&self, now: impl FnOnce() -> Stamp) {
        if self.since.get().is_none() {
            self.since.set(now());
        }
    }
}

/// The entry.
impl ThinScope {
    #[inline(always)]
    pub(super) fn take_task(&self) -> Option<Task> {
        self.task.take()
    }

    #[inline(always)]
    pub(super) fn put_task(&self, task: Task) {
        // The old value is `None`, and forgetting it saves the check for that.
        mem::forget(self.task.replace(Some(task)));
    }

    pub(super) fn label(&self) -> Label {
        let task = self.take_task().expect("no frame is running");
        let label = task.label();
        self.put_task(task);
        label
    }

    #[inline]
    pub(super) fn cold(&self) -> RefMut<'_, ColdThin> {
        self.cold.get_or_init(Box::default).borrow_mut()
    }

    /// Gives the default if the record has never needed its cold fields.
    #[inline(always)]
    pub(super) fn if_cold<R: Default>(&self, change: impl FnOnce(&mut ColdThin) -> R) -> R {
        (self.cold.get()).map_or_else(R::default, |cold| change(&mut cold.borrow_mut()))
    }

    /// Calls `read` with the awaited routines that the entry was last suspended in, if there are any.
    pub(super) fn with_calls<R>(&self, read: impl FnOnce(&[poll_flags::Call]) -> R) -> Option<R> {
        let has_waited = self.waits.get() > 0;
        self.if_cold(|cold| (has_waited && !cold.calls.is_empty()).then(|| read(&cold.calls)))
    }

    /// Whether a channel or promise of the scope is alive. Each holds its owner.
    #[inline(always)]
    pub(super) fn has_handles(&self) -> bool {
        self.if_cold(|cold| (cold.owner.as_ref()).is_some_and(|it| Arc::strong_count(it) > 1))
    }
}

/// The scopes below.
impl ThinScope {
    #[inline(always)]
    pub(super) fn has_children(&self) -> bool {
        self.children.get() > 0
    }

    #[inline(always)]
    pub(super) fn add_child(&self) {
        if self.children.replace(self.children.get() + 1) == 0 {
            self.since.set(Stamp::NONE);
        }
    }

    #[inline(always)]
    pub(super) fn remove_child(&self) {
        self.children.set(self.children.get() - 1);
    }

    /// The scope that the entry waits for. An arm is not one.
    #[inline(always)]
    pub(super) fn child_scope(&self) -> Option<&Self> {
        let first = self.first_below.get().filter(|_| self.has_children())?;
        (!first.is_arm()).then_some(first)
    }

    /// The child scope or the arms, oldest first.
    #[inline(always)]
    pub(super) fn children(&self) -> impl Iterator<Item = &Self> {
        let (mut place, mut left) = (&self.first_below, self.children.get());
        iter::from_fn(move || {
            while left > 0 {
                let record = &**place.get()?;
                place = &record.beside;
                if record.is_open() {
                    left -= 1;
                    return Some(record);
                }
            }
            None
        })
    }

    /// The source daemon of a `consume!`, until that has ended.
    #[inline(always)]
    pub(super) fn source(&self) -> Option<&Self> {
        let is_consume = matches!(self.kind.get(), ThinKind::Consume);
        let source = is_consume.then(|| self.beside.get())??;
        source.is_open().then_some(source)
    }

    pub(super) fn place_of_source(&self) -> &Place {
        &self.beside
    }

    /// The children, and then the source daemon. Frames that are on the stack are there in this order.
    pub(super) fn below(&self) -> impl Iterator<Item = &Self> {
        self.children().chain(self.source())
    }

    /// Whether `other` is this scope or below it.
    pub(super) fn contains(&self, other: &Self) -> bool {
        ptr::eq(self, other) || self.below().any(|scope| scope.contains(other))
    }

    /// Where a new scope must go, so that it comes after the others.
    #[inline(always)]
    pub(super) fn place_after_children(&self) -> &Place {
        (self.children().last()).map_or(&self.first_below, |newest| &newest.beside)
    }

    /// This scope, then the child scope that it waits for, and so on.
    #[inline(always)]
    pub(super) fn chain(&self) -> impl Iterator<Item = &Self> {
        let mut next = Some(self);
        iter::from_fn(move || next.inspect(|scope| next = scope.child_scope()))
    }

    /// Visits this scope and all below it, depth first. This recurses, but only as deep as arms and flows nest.
    #[inline]
    pub(super) fn for_each<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        let mut innermost = self;
        for scope in self.chain() {
            visit(scope);
            innermost = scope;
            if scope.source().is_some() {
                break;
            }
        }
        for scope in innermost.children() {
            scope.for_each(visit);
        }
        if let Some(source) = innermost.source() {
            source.for_each(visit);
        }
    }

    pub(super) fn free_records(&mut self) {
        self.first_below.take();
        self.beside.take();
    }
}

/// Leaks a frame that is left, for the reason that a tree does.
impl Drop for ThinScope {
    fn drop(&mut self) {
        mem::forget(self.task.take());
    }
}
