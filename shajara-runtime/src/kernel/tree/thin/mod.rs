//! The scopes of a tree that has not been built yet, and may never need to be.
//!
//! Most launches only call routines, set timeouts, run a few arms and wait for foreign futures. Each such
//! scope is one [`ThinScope`], which is also its only process. This file has what a frame can do with them.
//! Any other operation reaches the tree through [`current`](super::current), which first *promotes* the
//! scopes to a tree. So nothing here fails, spawns, or waits in cleanup.
//!
//! As in a tree, one frame runs at a time, and no user code runs while the scopes are borrowed.

mod busy;
mod cancel;
mod describe;
mod promote;
mod steps;

use std::collections::VecDeque;
use std::{iter, mem};

use slotmap::DefaultKey;

use super::context::{ProcessContext, Value};
use super::counters::Tally;
use super::schedule::{PollFlags, poll_flags};
use super::time::Clock;
use super::{ArmEnd, ArmMode, Bindings, Cause};
use crate::base::label::Site;
use crate::kernel::task::Task;
use crate::sys::{Instant, Stamp};

pub(in crate::kernel) use self::steps::Step;

/// Every wake-up polls each frame that waits for a foreign future, so there are only a few (rule 28).
const MAX_SCOPES: usize = 20;

/// The index of a scope.
type Place = usize;
const ROOT: Place = 0;

#[derive(Default)]
pub(in crate::kernel) struct ThinScopes {
    /// Oldest first, so a parent comes before its children. One that has ended stays until it is the last.
    scopes: Vec<ThinScope>,
    /// Runs before all of `ready`: the entry of a new scope, or the caller of one that has ended.
    ahead: Option<Place>,
    ready: VecDeque<Place>,
    running: Place,
    /// An arm that has ended. Its coordinator runs next, and takes this.
    ended_arm: Option<ArmEnd>,
    /// The first and the latest reading of the clock in this poll.
    span: Option<(Instant, Instant)>,
    /// How many polls have begun, and how many frames have run in the latest.
    polls: u64,
    steps: u32,
    /// After how many of those steps the driver must check whether the scopes are busy.
    next_check: u32,
    /// How many of the program's signals had arrived when these scopes, or earlier ones, were promoted.
    os_signals_seen: u32,
    /// Whether the scopes may stay thin while they wait. A run that moves its clock, or looks for stalls,
    /// has to know what each process waits for.
    pub(crate) may_wait: bool,
    pub(crate) clock: Clock,
    outer_deadline: Option<Instant>,
    pub(crate) tally: Tally,
}

/// A scope, and its entry.
struct ThinScope {
    /// Is taken out for each poll.
    task: Option<Task>,
    kind: ThinKind,
    /// The root is its own.
    parent: Place,
    /// How many child scopes or arms are open.
    children: u8,
    is_open: bool,
    is_queued: bool,
    /// Whether a future has kept the executor's waker for the entry.
    has_waker: bool,
    /// Why the scope was cancelled, if it was. Its frame is then dropped without a poll.
    stop: Option<Cause>,
    /// How the last poll ended, where, when, and inside which calls.
    suspension: PollFlags,
    mark: Option<&'static Site>,
    since: Stamp,
    calls: Vec<poll_flags::Call>,
    /// Is present if the entry has bound a value, or is a root that has inherited one.
    context: Option<ProcessContext>,
}

/// The scopes that can be thin.
#[derive(Clone, Copy)]
pub(in crate::kernel) enum ThinKind {
    Plain,
    Timeout(Instant),
    /// An async routine in the tail of its caller's closure work.
    TailCall,
    Arm(ArmMode, DefaultKey),
}

impl ThinScope {
    const BLANK: Self = Self {
        task: None,
        kind: ThinKind::Plain,
        parent: ROOT,
        children: 0,
        is_open: true,
        is_queued: false,
        has_waker: false,
        stop: None,
        suspension: PollFlags::empty(),
        mark: None,
        since: Stamp::NONE,
        calls: Vec::new(),
        context: None,
    };

    #[inline]
    fn is_arm(&self) -> bool {
        matches!(self.kind, ThinKind::Arm(..))
    }

    #[inline]
    fn timeout(&self) -> Option<Instant> {
        match self.kind {
            ThinKind::Timeout(deadline) if self.is_open => Some(deadline),
            _ => None,
        }
    }
}

impl ThinScopes {
    /// Whether the running frame may open another scope without a tree.
    #[inline]
    pub(crate) fn has_room(&self) -> bool {
        self.scopes.len() < MAX_SCOPES && !poll_flags::is_raised(PollFlags::IN_CLEANUP)
    }

    /// Opens a child scope or an arm, whose entry runs next.
    #[inline]
    pub(crate) fn enter(&mut self, task: Task, kind: ThinKind) {
        self.ahead = Some(self.add_child(task, kind));
    }

    /// Opens an arm, whose entry joins the back of the queue.
    #[inline]
    pub(crate) fn start(&mut self, task: Task, kind: ThinKind) {
        let arm = self.add_child(task, kind);
        self.schedule(arm);
    }

    /// Polls the running frame again, ahead of the other ready ones.
    pub(crate) fn schedule_first(&mut self) {
        if !mem::replace(&mut self.scopes[self.running].is_queued, true) {
            self.ready.push_front(self.running);
        }
    }

    #[inline]
    pub(crate) fn take_ended_arm(&mut self) -> Option<ArmEnd> {
        self.ended_arm.take()
    }

    #[inline]
    pub(crate) fn is_queued(&self) -> bool {
        self.scopes[self.running].is_queued
    }

    #[inline]
    pub(crate) fn has_child(&self) -> bool {
        self.scopes[self.running].children > 0
    }

    /// Reads the clock.
    #[inline]
    pub(crate) fn now(&mut self) -> Instant {
        let now = self.clock.now();
        self.span.get_or_insert((now, now)).1 = now;
        now
    }

    /// When a timeout will cancel the running frame (rule 39).
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let timeouts = self.enclosing().filter_map(ThinScope::timeout);
        let earliest = timeouts.chain(self.outer_deadline).min();
        earliest.filter(|_| !poll_flags::is_raised(PollFlags::IN_CLEANUP))
    }

    /// A caller waits for its child scope, so what it has bound is what the child inherited.
    #[inline]
    pub(crate) fn bindings(&self) -> Bindings {
        let nearest = self.enclosing().find_map(|scope| scope.context.as_ref());
        nearest.map(ProcessContext::bindings).unwrap_or_default()
    }

    /// Sets the frame's own value for `key`, and returns the bindings that it had.
    pub(crate) fn rebind(&mut self, key: usize, value: Option<Value>) -> Bindings {
        let inherited = self.bindings();
        if value.is_none() && inherited.is_empty() {
            return inherited;
        }
        let context = &mut self.scopes[self.running].context;
        let context = context.get_or_insert_with(|| ProcessContext::new(inherited));
        context.rebind(key, value)
    }

    /// The running frame's scope, then its parent, and so on to the root.
    #[inline]
    fn enclosing(&self) -> impl Iterator<Item = &ThinScope> {
        self.ancestors(self.running).map(|it| &self.scopes[it])
    }

    /// `place`, then its parent, and so on to the root.
    #[inline]
    fn ancestors(&self, place: Place) -> impl Iterator<Item = Place> {
        let parent = |&place: &Place| (place != ROOT).then(|| self.scopes[place].parent);
        iter::successors(Some(place), parent)
    }

    /// The child scopes and arms of a scope, oldest first.
    #[inline]
    fn children(&self, parent: Place) -> impl DoubleEndedIterator<Item = Place> {
        let is_child =
            move |&it: &Place| self.scopes[it].is_open && self.scopes[it].parent == parent;
        (parent + 1..self.scopes.len()).filter(is_child)
    }

    /// The scope that an entry waits for. An arm is not one.
    #[inline]
    fn child_scope(&self, caller: Place) -> Option<Place> {
        if self.scopes[caller].children == 0 {
            return None;
        }
        (self.children(caller).next()).filter(|&child| !self.scopes[child].is_arm())
    }

    #[inline]
    fn add_child(&mut self, task: Task, kind: ThinKind) -> Place {
        self.scopes[self.running].children += 1;
        self.add(task, kind, self.running)
    }

    #[inline(always)]
    fn add(&mut self, task: Task, kind: ThinKind, parent: Place) -> Place {
        self.tally.opened += 1;
        // Copying a scope whose fields have just been stored would stall the processor.
        self.scopes.push(ThinScope::BLANK);
        let place = self.scopes.len() - 1;
        let scope = &mut self.scopes[place];
        (scope.task, scope.kind, scope.parent) = (Some(task), kind, parent);
        place
    }

    #[inline]
    fn schedule(&mut self, place: Place) {
        if !mem::replace(&mut self.scopes[place].is_queued, true) {
            self.ready.push_back(place);
        }
    }

    #[inline]
    fn unschedule(&mut self, place: Place) {
        if mem::take(&mut self.scopes[place].is_queued) {
            self.ready.retain(|&it| it != place);
        }
    }
}

/// Leaks any frames that are left, for the reason that a tree does.
impl Drop for ThinScopes {
    fn drop(&mut self) {
        if !self.scopes.is_empty() {
            mem::forget(mem::take(&mut self.scopes));
        }
    }
}
