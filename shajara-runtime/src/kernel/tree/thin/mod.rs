//! The scopes of a tree that has not been built yet, and may never need to be.
//!
//! Most launches only call routines, set timeouts, run a few arms and wait for foreign futures. Each such
//! scope is one [`ThinScope`], which is also its only process. Every operation that is not in this file
//! reaches the tree through [`current`](super::current), and that *promotes* the scopes to a tree first.
//! So nothing here fails, spawns, or waits in cleanup.
//!
//! As in a tree, one frame runs at a time, and no user code runs while the scopes are borrowed.

mod promote;
mod snapshot;

use std::collections::VecDeque;
use std::{iter, mem};

use slotmap::SlotMap;

use super::context::{ProcessContext, Value};
use super::{ArmEnd, ArmKey, ArmMode, Bindings, Cause, End, TreeOptions};
use crate::base::label::Site;
use crate::error::ScopeError;
use crate::kernel::counters::Tally;
use crate::kernel::os_signals;
use crate::kernel::raw::{StoppedTask, Task, ThinKey};
use crate::kernel::schedule::{Signals, signals};
use crate::kernel::time::{Clock, Stamp};
use crate::sys::Instant;

/// Every wake-up polls each frame that waits for a foreign future, so there are only a few (rule 28).
const MAX_SCOPES: usize = 20;
/// How many frames may run in one poll. Sharing the thread fairly beyond that takes a tree (rule 7).
const MAX_STEPS: u8 = 64;

#[derive(Default)]
pub(in crate::kernel) struct ThinScopes {
    scopes: SlotMap<ThinKey, ThinScope>,
    /// The scopes, oldest first. A parent comes before its children.
    order: Vec<ThinKey>,
    /// Runs before all of `ready`: the entry of a new scope, or the caller of one that has ended.
    ahead: Option<ThinKey>,
    ready: VecDeque<ThinKey>,
    running: ThinKey,
    /// An arm that has ended, for its coordinator, which runs next.
    ended_arm: Option<(ThinKey, ArmEnd)>,
    /// The time, if it has been read in this poll.
    now: Option<Instant>,
    /// How many frames have been polled or dropped: in all, and in this poll.
    steps: u64,
    spent: u8,
    /// Whether the queue must wait for the next poll.
    pub(crate) is_yielding: bool,
    /// How many of the program's signals had arrived when these scopes, or earlier ones, were promoted.
    signals_seen: u32,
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
    parent: Option<ThinKey>,
    /// How many child scopes or arms are open.
    children: u8,
    is_queued: bool,
    /// Whether a future has kept the executor's waker for the entry.
    has_waker: bool,
    /// Why the scope was cancelled, if it was. Its frame is then dropped without a poll.
    stop: Option<Cause>,
    /// How the last poll ended, where, when, and inside which calls.
    suspension: Signals,
    mark: Option<&'static Site>,
    since: Stamp,
    calls: Vec<signals::Call>,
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
    Arm(ArmMode, ArmKey),
}

/// What the driver does next.
pub(in crate::kernel) enum Step {
    Resume(Task),
    Drop(Task),
    /// No frame is ready.
    Wait,
    Promote,
}

impl ThinScope {
    fn is_arm(&self) -> bool {
        matches!(self.kind, ThinKind::Arm(..))
    }
}

/// The operations of the running frame.
impl ThinScopes {
    /// Whether the running frame may open another scope without a tree.
    #[inline]
    pub(crate) fn has_room(&self) -> bool {
        self.order.len() < MAX_SCOPES
            && self.may_go_on()
            && !signals::is_raised(Signals::IN_CLEANUP)
    }

    #[inline]
    fn may_go_on(&self) -> bool {
        self.spent < MAX_STEPS && os_signals::total() == self.signals_seen
    }

    /// Opens a child scope or an arm, whose entry runs next.
    #[inline]
    pub(crate) fn enter(&mut self, task: Task, kind: ThinKind) {
        self.ahead = Some(self.add(task, kind, Some(self.running)));
    }

    /// Opens an arm, whose entry joins the back of the queue.
    #[inline]
    pub(crate) fn start(&mut self, task: Task, kind: ThinKind) {
        let key = self.add(task, kind, Some(self.running));
        self.schedule(key);
    }

    /// Polls the running frame again, ahead of the other ready ones.
    pub(crate) fn schedule_first(&mut self) {
        if !mem::replace(&mut self.scopes[self.running].is_queued, true) {
            self.ready.push_front(self.running);
        }
    }

    #[inline]
    pub(crate) fn take_ended_arm(&mut self) -> Option<ArmEnd> {
        self.ended_arm.take().map(|(_, end)| end)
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
        *self.now.insert(self.clock.now())
    }

    /// When a timeout will cancel the running frame (rule 39).
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let timeouts = self.ancestors(self.running).filter_map(timeout_of);
        let earliest = timeouts.chain(self.outer_deadline).min();
        earliest.filter(|_| !signals::is_raised(Signals::IN_CLEANUP))
    }

    /// A caller waits for its child scope, so what it has bound is what the child inherited.
    #[inline]
    pub(crate) fn bindings(&self) -> Bindings {
        let nearest = (self.ancestors(self.running)).find_map(|scope| scope.context.as_ref());
        nearest.map(ProcessContext::bindings).unwrap_or_default()
    }

    /// Sets the frame's own value for `key`, and returns the bindings that it had.
    pub(crate) fn rebind(&mut self, key: usize, value: Option<Value>) -> Bindings {
        let inherited = self.bindings();
        let context = &mut self.scopes[self.running].context;
        let context = context.get_or_insert_with(|| ProcessContext::new(inherited));
        context.rebind(key, value)
    }

    fn ancestors(&self, key: ThinKey) -> impl Iterator<Item = &ThinScope> {
        iter::successors(Some(&self.scopes[key]), |scope| {
            Some(&self.scopes[scope.parent?])
        })
    }

    #[inline]
    fn add(&mut self, task: Task, kind: ThinKind, parent: Option<ThinKey>) -> ThinKey {
        if let Some(parent) = parent {
            self.scopes[parent].children += 1;
        }
        let key = self.scopes.insert(ThinScope {
            task: Some(task),
            kind,
            parent,
            children: 0,
            is_queued: false,
            has_waker: false,
            stop: None,
            suspension: Signals::empty(),
            mark: None,
            since: Stamp::default(),
            calls: Vec::new(),
            context: None,
        });
        self.order.push(key);
        self.tally.opened += 1;
        key
    }

    #[inline]
    fn schedule(&mut self, key: ThinKey) {
        if !mem::replace(&mut self.scopes[key].is_queued, true) {
            self.ready.push_back(key);
        }
    }
}

fn timeout_of(scope: &ThinScope) -> Option<Instant> {
    match scope.kind {
        ThinKind::Timeout(deadline) => Some(deadline),
        _ => None,
    }
}

/// The operations of the driver.
impl ThinScopes {
    #[inline]
    pub(crate) fn open_root(&mut self, entry: Task, options: Option<&mut TreeOptions>) {
        let root = self.add(entry, ThinKind::Plain, None);
        self.schedule(root);
        (self.steps, self.outer_deadline, self.may_wait) = (0, None, true);
        if let Some(options) = options {
            (self.clock, self.outer_deadline) = (options.clock.clone(), options.deadline);
            self.may_wait = options.idle.is_none() && !options.clock.is_virtual();
            let bindings = Some(mem::take(&mut options.bindings)).filter(|it| !it.is_empty());
            self.scopes[root].context = bindings.map(ProcessContext::new);
        }
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.order.is_empty()
    }

    /// Queues each frame that the executor's waker may have been woken for.
    #[inline]
    pub(crate) fn wake(&mut self) {
        (self.now, self.spent, self.is_yielding) = (None, 0, false);
        for place in 0..self.order.len() {
            if self.waits_for_future(self.order[place]) {
                self.schedule(self.order[place]);
            }
        }
    }

    #[inline]
    fn waits_for_future(&self, key: ThinKey) -> bool {
        self.scopes[key].has_waker && self.child_scope(key).is_none()
    }

    /// The scope that the entry of `key` waits for. An arm is not one.
    #[inline]
    fn child_scope(&self, key: ThinKey) -> Option<ThinKey> {
        if self.scopes[key].children == 0 {
            return None;
        }
        let mut newest_first = self.order.iter().rev().copied();
        let child = newest_first.find(|&it| self.scopes[it].parent == Some(key));
        child.filter(|&it| !self.scopes[it].is_arm())
    }

    /// Makes the next frame that is ready the running one.
    #[inline]
    pub(crate) fn next_step(&mut self) -> Step {
        self.running = match self.ahead.take() {
            Some(ahead) => ahead,
            None if self.ready.is_empty() || self.is_yielding => return Step::Wait,
            None if !self.may_go_on() => return Step::Promote,
            None => {
                let first = self.ready.pop_front().expect("the queue is not empty");
                self.scopes[first].is_queued = false;
                first
            }
        };
        (self.steps, self.spent) = (self.steps + 1, self.spent.saturating_add(1));
        let scope = &mut self.scopes[self.running];
        scope.suspension = Signals::empty();
        let task = scope.task.take().expect("one frame runs at a time");
        match scope.stop {
            None => Step::Resume(task),
            Some(_) => Step::Drop(task),
        }
    }

    /// Stores the running frame again.
    #[inline]
    pub(crate) fn put_back(&mut self, task: Task) {
        self.scopes[self.running].task = Some(task);
    }

    /// Notes how the running frame has suspended. Returns false, and notes nothing, if that takes a tree.
    #[inline]
    pub(crate) fn try_suspend(&mut self, has_kept_waker: bool) -> bool {
        let suspension = signals::of_suspension();
        if suspension.contains(Signals::CLEANING) || self.ended_arm.is_some() {
            return false;
        }
        let scope = &mut self.scopes[self.running];
        scope.suspension = suspension;
        scope.has_waker |= has_kept_waker;
        if let Some(mark) = signals::last_mark() {
            (scope.mark, scope.since) = (Some(mark), Stamp::default());
        }
        signals::copy_calls(&mut scope.calls);
        // The entry of a child scope is ahead, and its caller runs when that has ended.
        let is_caller = self.ahead.is_some_and(|it| !self.scopes[it].is_arm());
        if suspension.contains(Signals::CEDED) && !is_caller {
            self.schedule(self.running);
        }
        true
    }

    /// Whether the running frame, which has stopped, can end its scope without a tree.
    #[inline]
    pub(crate) fn can_end(&self, stopped: &StoppedTask) -> bool {
        let scope = &self.scopes[self.running];
        if scope.stop.is_some() {
            return true;
        }
        let wins = matches!(scope.kind, ThinKind::Arm(ArmMode::First, _));
        stopped.has_value()
            && scope.children == 0
            && !(wins && self.rivals().any(|it| !self.can_drop(it)))
    }

    /// The other arms of the running one's coordinator.
    fn rivals(&self) -> impl Iterator<Item = ThinKey> {
        self.order.iter().copied().filter(|&key| self.is_rival(key))
    }

    fn is_rival(&self, key: ThinKey) -> bool {
        key != self.running && self.scopes[key].parent == self.scopes[self.running].parent
    }

    fn cancel_rivals(&mut self) {
        for place in 0..self.order.len() {
            if self.is_rival(self.order[place]) {
                self.cancel(self.order[place], Cause::Lost);
            }
        }
    }

    /// Whether cancelling the scope only drops frames. A coordinator with arms handles its cancellation.
    fn can_drop(&self, key: ThinKey) -> bool {
        let needs_poll = Signals::GUARDED | Signals::HANDLES_CANCEL;
        let mut chain = iter::successors(Some(key), |&it| self.child_scope(it));
        chain.all(|it| !self.scopes[it].suspension.intersects(needs_poll))
    }

    #[inline]
    pub(crate) fn take_context(&mut self) -> Option<ProcessContext> {
        self.scopes[self.running].context.take()
    }

    /// Returns the error for the coordinator of the running frame, if that is an arm that has lost.
    #[inline]
    pub(crate) fn error_of_arm(&self, stopped: &StoppedTask) -> Option<ScopeError> {
        let has_lost = self.scopes[self.running].stop == Some(Cause::Lost);
        has_lost.then(|| ScopeError::canceled(stopped.label()))
    }

    /// Removes the running frame's scope, and lets its caller or coordinator run next.
    #[inline]
    pub(crate) fn end(&mut self, error: Option<ScopeError>) {
        let key = self.running;
        let ThinScope {
            kind, parent, stop, ..
        } = self.scopes[key];
        if matches!((kind, stop), (ThinKind::Arm(ArmMode::First, _), None)) {
            self.cancel_rivals();
        }
        self.unschedule(key);
        self.scopes.remove(key);
        self.order.retain(|&it| it != key);
        self.tally.end(stop.map_or(End::Done, |_| End::Canceled));
        let Some(parent) = parent else {
            return;
        };
        self.scopes[parent].children -= 1;
        self.ahead = Some(parent);
        if let ThinKind::Arm(_, key) = kind {
            let lost = error.is_some();
            self.ended_arm = Some((parent, ArmEnd { key, error, lost }));
        }
    }

    /// Whether any frame must be polled again to be cancelled.
    #[inline]
    pub(crate) fn has_cleanup(&self) -> bool {
        !self.can_drop(self.order[0])
    }

    /// Whether a `defer!` guards any frame.
    #[inline]
    pub(crate) fn has_defer(&self) -> bool {
        (self.scopes.values()).any(|it| it.suspension.contains(Signals::GUARDED))
    }

    /// Cancels every scope. None may have cleanup.
    pub(crate) fn cancel_root(&mut self) {
        (self.spent, self.is_yielding) = (0, false);
        self.cancel(self.order[0], Cause::Outside);
    }

    /// Marks a scope and those in it, and puts the innermost at the back of the queue (rule 10).
    fn cancel(&mut self, mut key: ThinKey, cause: Cause) {
        self.scopes[key].stop = Some(cause);
        while let Some(child) = self.child_scope(key) {
            key = child;
            self.scopes[key].stop = Some(Cause::Parent);
        }
        self.unschedule(key);
        self.schedule(key);
    }

    #[inline]
    fn unschedule(&mut self, key: ThinKey) {
        if mem::take(&mut self.scopes[key].is_queued) {
            self.ready.retain(|&it| it != key);
        }
    }

    /// The earliest deadline of any timeout.
    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.scopes.values().filter_map(timeout_of).min()
    }

    /// Notes the time of the waits that have begun in this poll, for snapshots.
    pub(crate) fn stamp_waits(&mut self) {
        for scope in self.scopes.values_mut() {
            (scope.since).or_read(|| *self.now.get_or_insert_with(|| self.clock.now()));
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
