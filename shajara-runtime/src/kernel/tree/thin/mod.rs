//! Scopes that have no slots in a tree, and may never need any.
//!
//! Most scopes only call routines, run a few arms and wait for futures. The caller of such a *thin* scope
//! polls its entry in place, on the caller's own stack, and all of them share one waker. They hang from a
//! [`Base`]: a process, or a launch whose tree has not been built.
//!
//! Any other operation reaches the tree through [`current`](super::current), which first *promotes* the
//! scopes, and so does whatever cancels their base. So nothing here fails, spawns, or waits in cleanup.
//!
//! This file has the scopes' records. No user code runs while those are borrowed.

mod arms;
mod base;
mod cancel;
mod describe;
mod frame;
mod history;
mod journal;
mod open;
mod poll;
mod promote;
mod stored;
mod waker;

use std::{iter, mem};

use slotmap::Key;

use self::journal::ThinJournal;
use super::context::ProcessContext;
use super::counters::Tally;
use super::schedule::{PollFlags, poll_flags};
use super::wait::Owner;
use super::{ArmKey, ArmMode, Bindings, Cause};
use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::kernel::task::{ProcessKey, Task};
use crate::sys::{Stamp, TimerId};

pub(crate) use self::arms::NextArm;
pub(in crate::kernel) use self::base::{Base, Unbuilt};
pub(super) use self::history::History;
pub(in crate::kernel) use self::open::is_allowed;
pub(super) use self::open::try_open;
pub(in crate::kernel) use self::poll::{Step, ThinPoll};
pub(super) use self::stored::{StoredThin, with_poll};

/// Every wake-up polls each frame that waits, so there are only a few (rule 28).
const MAX_SCOPES: u32 = 20;

/// The index of a scope.
type Place = u8;
/// The root of a launch, or else a record with no frame, which stands for the base process.
const ROOT: Place = 0;

pub(in crate::kernel) struct ThinScopes {
    scopes: Vec<ThinScope>,
    /// A bit for each place that is in use.
    open: u32,
    running: Place,
    /// Whether the scopes may stay thin while they wait, and their arms run ahead of the queue.
    may_wait: bool,
    /// Under a process, the tree's timer that promotes them at their earliest deadline.
    timer: Option<TimerId>,
    /// Only the scopes of a launch can have one. A recorded tree opens no thin scope.
    journal: Option<ThinJournal>,
    pub(crate) tally: Tally,
}

/// A scope, and its entry.
struct ThinScope {
    /// Is taken out for each poll.
    task: Option<Task>,
    kind: ThinKind,
    /// The root is its own.
    parent: Place,
    /// The one child scope, or the oldest arm.
    first_child: Option<Place>,
    next_arm: Option<Place>,
    /// How often the entry has suspended.
    waits: u8,
    /// For a coordinator, the last arm that it has polled and left waiting since it was woken.
    polled_arm: Option<Place>,
    /// Why the scope was cancelled, if it was. Its frame and those in it are then dropped without a poll.
    stop: Option<Cause>,
    /// How the last poll ended, where and when.
    suspension: PollFlags,
    mark: Option<&'static Site>,
    since: Stamp,
    /// The entry's process, from its promotion until its frame has left the stack.
    process: ProcessKey,
    /// Stays for the next scope in this place.
    cold: Option<Box<ColdThin>>,
}

#[derive(Default)]
struct ColdThin {
    /// The awaited routines that the entry is suspended in.
    calls: Vec<poll_flags::Call>,
    /// Is present if the entry has bound a value, or is a root that has inherited one.
    context: Option<ProcessContext>,
    /// The timer of the `sleep!` that the entry waits in. Only promotion sets it.
    sleep: Option<TimerId>,
    /// The owner of the scope's channels and promises. One that has none left serves the next scope too.
    owner: Option<Arc<Owner>>,
}

impl ColdThin {
    /// Whether a channel or promise of the scope is alive. Each holds its owner.
    #[inline]
    fn has_handles(&self) -> bool {
        (self.owner.as_ref()).is_some_and(|owner| Arc::strong_count(owner) > 1)
    }
}

/// The scopes that can be thin.
#[derive(Clone, Copy)]
pub(in crate::kernel) enum ThinKind {
    Plain,
    /// Only promotion sets the timer.
    Timeout(TimerId),
    /// An async routine in the tail of its caller's closure work.
    TailCall,
    Arm(ArmMode, ArmKey),
}

impl ThinScope {
    fn blank() -> Self {
        Self {
            task: None,
            kind: ThinKind::Plain,
            parent: ROOT,
            first_child: None,
            next_arm: None,
            waits: 0,
            polled_arm: None,
            stop: None,
            suspension: PollFlags::empty(),
            mark: None,
            since: Stamp::NONE,
            process: ProcessKey::null(),
            cold: None,
        }
    }

    /// Readies the record for a new scope. Copying a whole one would take longer.
    #[inline(always)]
    fn reset(&mut self, kind: ThinKind, parent: Place) {
        (self.kind, self.parent) = (kind, parent);
        (self.first_child, self.next_arm) = (None, None);
        (self.waits, self.polled_arm, self.stop) = (0, None, None);
        (self.suspension, self.mark, self.since) = (PollFlags::empty(), None, Stamp::NONE);
    }

    #[inline]
    fn is_arm(&self) -> bool {
        matches!(self.kind, ThinKind::Arm(..))
    }

    /// Whether the entry is new, or has ceded. A coordinator passes on that its arms have.
    fn is_ready(&self) -> bool {
        let has_ceded = self.suspension.contains(PollFlags::CEDED);
        self.waits == 0 || has_ceded && self.first_child.is_none()
    }

    #[inline]
    fn timeout(&self) -> Option<TimerId> {
        match self.kind {
            ThinKind::Timeout(timer) => Some(timer),
            _ => None,
        }
    }

    #[inline]
    fn cold(&mut self) -> &mut ColdThin {
        self.cold.get_or_insert_default()
    }

    /// The awaited routines that the entry was last suspended in.
    fn calls(&self) -> &[poll_flags::Call] {
        let cold = self.cold.as_ref().filter(|_| self.waits > 0);
        cold.map_or(&[], |cold| &cold.calls)
    }
}

/// What their base can ask.
impl ThinScopes {
    /// Makes scopes that have only a root, with no frame.
    pub(crate) fn new() -> Self {
        // Most handlers have one timeout, and a vector would start with room for four scopes.
        let mut scopes = Vec::with_capacity(2);
        scopes.push(ThinScope::blank());
        Self {
            scopes,
            open: 1 << ROOT,
            running: ROOT,
            may_wait: true,
            timer: None,
            journal: None,
            tally: Tally::default(),
        }
    }

    /// Gives the root the entry of a launch. The scopes must be new, or have been cleared.
    #[inline]
    pub(crate) fn open_root(&mut self, entry: Task, bindings: Bindings, may_wait: bool) {
        self.tally.opened += 1;
        self.may_wait = may_wait;
        let root = self.at_mut(ROOT);
        root.task = Some(entry);
        if !bindings.is_empty() {
            root.cold().context = Some(ProcessContext::new(bindings));
        }
    }

    /// Whether the root of a launch has had a poll.
    pub(crate) fn has_started(&self) -> bool {
        self.at(ROOT).waits > 0 || self.at(ROOT).task.is_none()
    }

    /// Whether the root of a launch has gone. Call this only between polls.
    pub(crate) fn has_ended(&self) -> bool {
        self.at(ROOT).task.is_none()
    }

    /// The earliest timer of any timeout or `sleep!`.
    #[inline]
    pub(crate) fn next_timer(&self) -> Option<TimerId> {
        let mut next: Option<&TimerId> = None;
        let mut consider = |timer| next = Some(next.map_or(timer, |next| next.min(timer)));
        for scope in self.open_scopes() {
            if let ThinKind::Timeout(timer) = &scope.kind {
                consider(timer);
            }
            if let Some(timer) = scope.cold.as_ref().and_then(|cold| cold.sleep.as_ref()) {
                consider(timer);
            }
        }
        next.copied()
    }

    /// Notes the time of the waits that have begun in this poll, for snapshots.
    #[inline]
    pub(crate) fn stamp_waits(&mut self, mut now: impl FnMut() -> Stamp) {
        for place in self.open_places() {
            let since = &mut self.at_mut(place).since;
            if since.is_none() {
                *since = now();
            }
        }
    }
}

/// The shape of the scopes.
impl ThinScopes {
    #[inline(always)]
    fn at(&self, place: Place) -> &ThinScope {
        &self.scopes[usize::from(place)]
    }

    #[inline(always)]
    fn at_mut(&mut self, place: Place) -> &mut ThinScope {
        &mut self.scopes[usize::from(place)]
    }

    #[inline(always)]
    fn running_mut(&mut self) -> &mut ThinScope {
        self.at_mut(self.running)
    }

    #[inline(always)]
    fn open_places(&self) -> impl Iterator<Item = Place> + use<> {
        let without_lowest = |&bits: &u32| Some(bits & (bits - 1)).filter(|&rest| rest != 0);
        iter::successors(Some(self.open), without_lowest).map(|bits| bits.trailing_zeros() as Place)
    }

    #[inline(always)]
    fn open_scopes(&self) -> impl Iterator<Item = &ThinScope> {
        self.open_places().map(|place| self.at(place))
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.open.trailing_ones() < MAX_SCOPES
            && self.journal.as_ref().is_none_or(ThinJournal::has_room)
    }

    #[inline]
    fn parent(&self, place: Place) -> Option<Place> {
        (place != ROOT).then(|| self.at(place).parent)
    }

    /// The scope that an entry waits for. An arm is not one.
    #[inline]
    fn child_scope(&self, caller: Place) -> Option<Place> {
        (self.at(caller).first_child).filter(|&child| !self.at(child).is_arm())
    }

    /// The child scope or the arms of a scope, oldest first.
    #[inline]
    fn children(&self, parent: Place) -> impl Iterator<Item = Place> {
        iter::successors(self.at(parent).first_child, |&it| self.at(it).next_arm)
    }

    /// The scope after this one, depth first.
    fn after(&self, place: Place) -> Option<Place> {
        let mut outward = iter::successors(Some(place), |&place| self.parent(place));
        (self.at(place).first_child).or_else(|| outward.find_map(|it| self.at(it).next_arm))
    }

    /// Opens a scope under the running frame. Its entry is not yet in it.
    #[inline(always)]
    fn add(&mut self, kind: ThinKind) -> Place {
        let (place, parent) = (self.open.trailing_ones() as Place, self.running);
        if usize::from(place) == self.scopes.len() {
            self.grow();
        }
        self.open |= 1 << place;
        self.tally.opened += 1;
        self.at_mut(place).reset(kind, parent);
        match self.children(parent).last() {
            Some(newest) => self.at_mut(newest).next_arm = Some(place),
            None => {
                let caller = self.at_mut(parent);
                (caller.first_child, caller.since) = (Some(place), Stamp::NONE);
            }
        }
        place
    }

    #[cold]
    fn grow(&mut self) {
        self.scopes.push(ThinScope::blank());
    }

    /// Frees the place of a scope that has ended. The root keeps its own.
    #[inline(always)]
    fn remove(&mut self, place: Place) {
        let Some(parent) = self.parent(place) else {
            return;
        };
        self.open &= !(1 << place);
        let next = self.at(place).next_arm;
        match self.children(parent).take_while(|&it| it != place).last() {
            Some(older) => self.at_mut(older).next_arm = next,
            None => self.at_mut(parent).first_child = next,
        }
    }
}

/// Leaks any frames that are left, for the reason that a tree does.
impl Drop for ThinScopes {
    fn drop(&mut self) {
        for scope in &mut self.scopes {
            mem::forget(scope.task.take());
        }
    }
}
