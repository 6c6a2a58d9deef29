//! A tree as a future. Each tick reads the inbox, polls some ready processes and fires the timers
//! that are due. Between ticks the driver may yield to its executor, or park.

mod alarm;
mod idle;
mod io_check;
mod reuse;
mod shared;
mod time_slice;

use std::mem;
use std::task::{Context, Poll};
use std::time::Duration;

use super::raw::{Task, enter_tree};
use super::schedule::{Message, WakerState};
use super::time::{Clock, after};
use super::tree::{Outcome, State, Tree, TreeOptions};
use crate::base::sync::Arc;
use crate::error::{RawFailure, Stalled, call_out};
use crate::kernel::schedule::signals;
use crate::sys::Instant;

use self::alarm::Alarm;
pub(crate) use self::idle::IdleTracker;
use self::io_check::IoCheck;
pub(crate) use self::shared::SharedTree;
use self::time_slice::TimeSlice;

/// After this many cedes in a row, the virtual clock stops waiting for the tree to go idle (rule
/// 6).
const CEDES: u64 = 1_000_000;

/// How many times the ready queue may run through before a late timeout fires (rule 13).
const LATE_ROUNDS: u32 = 6;

/// For how many messages a tree keeps room after a burst.
const MESSAGES_KEPT: usize = 1024;

struct Driver {
    tree: Tree,
    state: DriverState,
}

/// What only the driver touches. The tree is kept apart because the processes use it too.
struct DriverState {
    spare: Arc<WakerState>,
    messages: Vec<Message>,
    /// Wakes the parked tree for its earliest timer.
    alarm: Alarm,
    stall: Option<Stall>,
    io_check: Option<IoCheck>,
    /// How often the driver has yielded. A tree that never parks trims its memory whenever this
    /// wraps.
    yields: u8,
    /// Whether the idle tracker counts the tree as parked.
    parked: bool,
    /// Whether any process was polled since the tree last parked, and since it last yielded before
    /// a jump of the virtual clock.
    worked: bool,
    must_yield_first: bool,
    is_reusable: bool,
}

struct Stall {
    limit: Duration,
    alarm: Alarm,
    declared: bool,
}

impl Driver {
    fn new(entry: Task, options: TreeOptions) -> Self {
        let (stall_limit, is_reusable) = (options.stall_limit, options.is_reusable);
        let tree = Tree::new(entry, options);
        let stall = |limit| Stall {
            limit,
            alarm: Alarm::new(Clock::new(false)),
            declared: false,
        };
        let state = DriverState {
            spare: WakerState::new(&tree.handle),
            messages: Vec::new(),
            alarm: Alarm::new(tree.state.borrow().clock.clone()),
            stall: stall_limit.map(stall),
            io_check: None,
            yields: 0,
            parked: false,
            worked: false,
            must_yield_first: false,
            is_reusable,
        };
        Self { tree, state }
    }

    /// Polls the tree. This must not be called again once it has returned `Ready`.
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Outcome> {
        signals::with_fresh_signals(|| {
            enter_tree(&self.tree, || self.state.work(&self.tree, context))
        })
    }
}

impl DriverState {
    fn work(&mut self, tree: &Tree, context: &mut Context<'_>) -> Poll<Outcome> {
        let mut slice = TimeSlice::new(self.alarm.clock.is_virtual());
        tree.state.borrow_mut().budget_spent = false;
        loop {
            let pending_until = self.io_check.as_ref().and_then(IoCheck::pending_until);
            self.unpark(tree);
            if pending_until.is_some() {
                self.alarm.set(pending_until, None, tree);
                if tree.handle.wait(context.waker()) {
                    return Poll::Pending;
                }
                continue;
            }
            if let Some(check) = self.io_check.take() {
                self.fire_late_timeouts(tree, check.began);
            }
            if tree.run(slice.polls, &mut self.spare) {
                (self.worked, self.must_yield_first) = (true, true);
            }
            let mut state = tree.state.borrow_mut();
            if let Some(outcome) = state.outcome.take() {
                drop(state);
                tree.handle.close();
                tree.abandon_timers();
                self.alarm.set(None, None, tree);
                return Poll::Ready(outcome);
            }
            let given = u64::from(slice.polls - state.queue.allowance);
            state.check_executor_budget();
            state.cedes = Some(state.cedes.map_or(0, |cedes| cedes + given));
            let only_cedes = self.alarm.clock.is_virtual() && state.cedes >= Some(CEDES);
            let (timed, busy) = (state.timers.next().is_some(), !state.queue.is_empty());
            drop(state);
            if only_cedes {
                self.jump_while_ceding(tree);
            }
            let now = (timed || busy || tree.handle.is_notified()).then(|| self.alarm.clock.now());
            let overdue = now.is_some_and(|now| slice.tick(now));
            if let Some(now) = now
                && !tree.fire_timers(now, |state, _| state.clock.is_virtual())
            {
                self.io_check = Some(IoCheck::begin(now, &tree.handle));
                continue;
            }
            let (is_idle, spent) =
                tree.update(|state| (state.queue.is_empty(), state.budget_spent));
            if is_idle && !tree.handle.is_notified() && !self.take_must_yield_first() {
                if self.park(tree, now) && tree.handle.wait(context.waker()) {
                    return Poll::Pending;
                }
            } else if overdue || spent || (is_idle && !tree.handle.is_notified()) {
                self.yields = self.yields.wrapping_add(1);
                if self.yields == 0 {
                    tree.state.borrow_mut().trim();
                }
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
    }

    /// Fires timeouts on the real clock, which are always noticed a little late. What their work
    /// waited for may have come in time, so its woken processes run first, and those that they wake.
    fn fire_late_timeouts(&mut self, tree: &Tree, now: Instant) {
        for _ in 0..LATE_ROUNDS {
            if tree.fire_timers(now, |state, scope| !state.has_woken_process(scope)) {
                return;
            }
            let ready = tree.state.borrow().queue.len();
            self.worked |= tree.run(ready.try_into().unwrap_or(u32::MAX), &mut self.spare);
        }
        tree.fire_timers(now, |_, _| true);
    }

    /// Before the virtual clock jumps, the executor gets a chance to deliver wake-ups that it
    /// deferred.
    fn take_must_yield_first(&mut self) -> bool {
        self.alarm.clock.is_virtual() && mem::take(&mut self.must_yield_first)
    }

    /// Counts the tree as busy, reads its inbox, and sees whether it has stalled.
    fn unpark(&mut self, tree: &Tree) {
        let idle = tree.idle.as_ref().filter(|_| mem::take(&mut self.parked));
        let quiet = idle.map(|idle| idle.unpark(&tree.handle));
        if tree.handle.is_notified() {
            tree.handle.collect(&mut self.messages);
            self.messages
                .drain(..)
                .for_each(|message| receive(tree, message));
            self.messages.shrink_to(MESSAGES_KEPT);
        }
        if let (Some(quiet), Some(stall)) = (quiet, self.stall.as_mut())
            && quiet >= stall.limit
            && tree.state.borrow().queue.is_empty()
        {
            stall.declare(tree);
        }
    }

    /// Sets the alarm for the next timer, and returns whether the tree should now wait. It should
    /// not if the virtual clock has moved.
    fn park(&mut self, tree: &Tree, now: Option<Instant>) -> bool {
        let clock = self.alarm.clock.clone();
        tree.state.borrow_mut().trim();
        let (next, threads) = pending_work(tree);
        if !self.alarm.set(next, now, tree) {
            return false;
        }
        let quiet = threads == 0 && (clock.is_virtual() || next.is_none());
        let Some(idle) = tree.idle.as_ref().filter(|_| quiet) else {
            return true;
        };
        let Some(since) = idle.park(&tree.handle, mem::take(&mut self.worked), &clock) else {
            self.worked = true;
            clock.jump();
            return false;
        };
        self.parked = true;
        if let Some(stall) = &mut self.stall {
            stall.alarm.set(after(since, stall.limit), None, tree);
        }
        true
    }

    fn jump_while_ceding(&mut self, tree: &Tree) {
        let (next, threads) = pending_work(tree);
        if threads == 0 && tree.idle.as_ref().is_some_and(|idle| idle.is_last_awake()) {
            tree.state.borrow_mut().cedes = None;
            if self.alarm.set(next, None, tree) {
                self.alarm.clock.jump();
            }
        }
    }
}

/// The deadline of the next timer, and how many `blocking!` calls are under way.
fn pending_work(tree: &Tree) -> (Option<Instant>, usize) {
    let state = tree.state.borrow();
    (state.timers.next().map(|id| id.deadline), state.threads)
}

fn receive(tree: &Tree, message: Message) {
    match message {
        Message::Notified(waker) => tree.update(|state| state.wake(waker.take_notification())),
        Message::Wake(key) => tree.update(|state| state.wake(key)),
        Message::CancelProcess(key) => tree.update(|state| state.cancel_process(key)),
        Message::CancelRoot => tree.update(State::cancel_root),
        Message::ForceRoot => drop(tree.update(|state| state.force(state.root))),
        Message::FailRoot(failure) => {
            tree.fail_scope(tree.update(|state| state.root), failure);
            tree.run_deferred();
        }
        Message::DropTimer(id) => call_out(|| drop(tree.update(|state| state.timers.unset(id)))),
        Message::Later(waker) => call_out(|| waker.wake()),
        Message::Snapshot(asker) => drop(asker.send(tree.state.borrow().partial_snapshot())),
    }
}

impl Stall {
    /// Fails the root. If its cleanup stalls too, drops that by force.
    fn declare(&mut self, tree: &Tree) {
        let (root, partial) = tree.update(|state| (state.root, state.partial_snapshot()));
        let (limit, snapshot) = (self.limit, partial.complete());
        tree.fail_scope(root, RawFailure::error(Stalled { limit, snapshot }));
        if mem::replace(&mut self.declared, true) {
            tree.update(|state| state.force(root));
        }
        tree.run_deferred();
    }
}
