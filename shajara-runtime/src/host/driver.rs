//! A tree as a future: it gives turns, reads its inbox and its clock, yields, and rests.

use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{cmp, mem};

use crate::failure::{Fault, Stalled, call_out};
use crate::raw::{self, Task};
use crate::record::Cause;
use crate::schedule::turn::Turn;
use crate::schedule::{Bell, Message};
use crate::sync::Arc;
use crate::time::{Clock, TimerId, after};
use crate::tree::{Roots, Tree};
use crate::{ScopeError, Snapshot};

/// The turns between two looks at the inbox and the clock. On the real clock their number starts
/// low, and grows for as long as turns prove short.
const FEW_TURNS: u32 = 4;
const MANY_TURNS: u32 = 256;
const SHORT: Duration = Duration::from_micros(25);
/// How long a busy tree keeps its host's thread (rule 7). On the virtual clock this is counted in
/// turns instead, so that a run does not depend on the machine's speed.
const TIME_SLICE: Duration = Duration::from_micros(200);
const VIRTUAL_TURNS: u32 = 61;
const VIRTUAL_LOOKS: u32 = 16;
/// After this many cedes in a row, the virtual clock stops waiting for the tree to rest (rule 6).
const CEDES: u64 = 1_000_000;

pub(crate) type Outcome = Result<(), ScopeError>;

pub(crate) struct Driver {
    pub(crate) tree: Tree,
    spare: Arc<Bell>,
    mail: Vec<Message>,
    /// Stands for the tree's earliest timer while it rests.
    alarm: Alarm,
    stall: Option<Stall>,
    /// Whether the census counts it as resting.
    resting: bool,
    /// Whether it has given a turn since it last rested, and since it last yielded to look again.
    worked: bool,
    must_look_again: bool,
}

struct Stall {
    limit: Duration,
    alarm: Alarm,
    declared: bool,
}

struct Alarm {
    clock: Clock,
    set: Option<TimerId>,
}

impl Driver {
    pub(crate) fn new(tree: Tree, entry: Task, roots: Roots, stall_limit: Option<Duration>) -> Self {
        tree.state.borrow_mut().open_root(entry, roots);
        let alarm = |clock| Alarm { clock, set: None };
        let clock = tree.state.borrow().clock.clone();
        Self {
            spare: Bell::new(&tree.inbox),
            mail: Vec::new(),
            alarm: alarm(clock),
            stall: stall_limit.map(|limit| Stall { limit, alarm: alarm(Clock::new(false)), declared: false }),
            resting: false,
            worked: false,
            must_look_again: false,
            tree,
        }
    }

    /// Must not be called again once it is ready.
    pub(crate) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Outcome> {
        // A process of another tree may be awaiting this one.
        let outer = Turn::current();
        let Self { tree, spare, mail, alarm, stall, resting, worked, must_look_again } = self;
        let mut shift = Shift { tree, spare, mail, alarm, stall, resting, worked, must_look_again };
        let poll = raw::enter(tree, || shift.work(context));
        outer.make_current();
        poll
    }
}

/// One poll of a [`Driver`], which shares the tree with the processes that it runs.
struct Shift<'a> {
    tree: &'a Tree,
    spare: &'a mut Arc<Bell>,
    mail: &'a mut Vec<Message>,
    alarm: &'a mut Alarm,
    stall: &'a mut Option<Stall>,
    resting: &'a mut bool,
    worked: &'a mut bool,
    must_look_again: &'a mut bool,
}

impl Shift<'_> {
    fn work(&mut self, context: &mut Context<'_>) -> Poll<Outcome> {
        let (tree, mut pace) = (self.tree, Pace::new(self.alarm.clock.is_virtual()));
        tree.state.borrow_mut().host_spent = false;
        loop {
            self.rouse();
            if tree.run(pace.turns, self.spare) {
                (*self.worked, *self.must_look_again) = (true, true);
            }
            let mut state = tree.state.borrow_mut();
            if let Some(outcome) = state.outcome.take() {
                drop(state);
                tree.inbox.close();
                tree.abandon_timers();
                return Poll::Ready(outcome);
            }
            let only_cedes = pace.is_virtual && state.cedes >= CEDES;
            let (timed, busy) = (state.timers.next().is_some(), !state.queue.is_empty());
            drop(state);
            if only_cedes {
                self.jump_while_ceding();
            }
            let mut overdue = false;
            if timed || busy || tree.inbox.is_flagged() {
                let now = self.alarm.clock.now();
                overdue = pace.look(now);
                tree.fire_timers(now);
            }
            let (idle, spent) = tree.update(|state| (state.queue.is_empty(), state.host_spent));
            if idle && !tree.inbox.is_flagged() && !self.is_due_to_look_again() {
                if self.rest() && tree.inbox.wait(context.waker()) {
                    return Poll::Pending;
                }
            } else if overdue || spent || (idle && !tree.inbox.is_flagged()) {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
    }

    /// Before the virtual clock jumps, the host gets a chance to deliver wake-ups that it deferred.
    fn is_due_to_look_again(&mut self) -> bool {
        self.alarm.clock.is_virtual() && mem::take(self.must_look_again)
    }

    /// Counts the tree as busy, reads its inbox, and sees whether it has stalled.
    fn rouse(&mut self) {
        let tree = self.tree;
        let census = tree.census.as_ref().filter(|_| mem::take(self.resting));
        let quiet = census.map(|census| census.rouse(&tree.inbox));
        if tree.inbox.is_flagged() {
            tree.inbox.collect(self.mail);
            self.mail.drain(..).for_each(|message| receive(tree, message));
        }
        if let (Some(quiet), Some(stall)) = (quiet, self.stall.as_mut())
            && quiet >= stall.limit
            && tree.state.borrow().queue.is_empty()
        {
            stall.declare(tree);
        }
    }

    /// Arranges to be woken for the next timer. Says whether there is anything to wait for: there
    /// is not if the virtual clock has moved.
    fn rest(&mut self) -> bool {
        let (tree, clock) = (self.tree, self.alarm.clock.clone());
        let (next, threads) = self.commitments();
        if !self.alarm.set(next, tree) {
            return false;
        }
        let quiet = threads == 0 && (clock.is_virtual() || next.is_none());
        let Some(census) = tree.census.as_ref().filter(|_| quiet) else {
            return true;
        };
        let Some(since) = census.rest(&tree.inbox, mem::take(self.worked), &clock) else {
            *self.worked = true;
            clock.jump();
            return false;
        };
        *self.resting = true;
        if let Some(stall) = self.stall {
            stall.alarm.set(after(since, stall.limit), tree);
        }
        true
    }

    fn jump_while_ceding(&mut self) {
        let (next, threads) = self.commitments();
        if threads == 0 && self.tree.census.as_ref().is_some_and(|census| census.is_last_awake()) {
            self.tree.state.borrow_mut().cedes = 0;
            if self.alarm.set(next, self.tree) {
                self.alarm.clock.jump();
            }
        }
    }

    /// The deadline of the next timer, and how many `blocking!` calls are under way.
    fn commitments(&self) -> (Option<Instant>, usize) {
        let state = self.tree.state.borrow();
        (state.timers.next().map(|id| id.deadline), state.threads)
    }
}

fn receive(tree: &Tree, message: Message) {
    match message {
        Message::Ring(bell) => tree.update(|state| state.wake(bell.answer())),
        Message::Wake(key) => tree.update(|state| state.wake(key)),
        Message::CancelProcess(key) => tree.update(|state| state.cancel_process(key)),
        Message::CancelRoot => drop(tree.update(|state| state.cancel_scope(state.root, Cause::Outside))),
        Message::ForceRoot => drop(tree.update(|state| state.force(state.root))),
        Message::DropTimer(id) => call_out(|| drop(tree.update(|state| state.timers.unset(id)))),
        Message::Later(waker) => call_out(|| waker.wake()),
        Message::Sketch(asker) => drop(asker.send(tree.state.borrow().sketch())),
    }
}

impl Stall {
    /// Fails the root. If its cleanup stalls too, drops that by force.
    fn declare(&mut self, tree: &Tree) {
        let (root, sketch) = tree.update(|state| (state.root, state.sketch()));
        let (limit, snapshot) = (self.limit, Snapshot::complete(sketch));
        tree.fail_scope(root, Fault::error(Stalled { limit, snapshot }));
        if mem::replace(&mut self.declared, true) {
            tree.update(|state| state.force(root));
        }
        tree.do_chores();
    }
}

impl Alarm {
    /// Has the tree woken at `deadline`. Says whether that is still to come.
    fn set(&mut self, deadline: Option<Instant>, tree: &Tree) -> bool {
        // A real alarm that comes too early costs one look, and most are never reached. A virtual
        // one would move the clock.
        let serves = |set: TimerId| {
            !self.clock.is_virtual()
                && deadline.is_none_or(|deadline| set.deadline <= deadline)
                && (deadline.is_none() || set.deadline > Instant::now())
        };
        if self.set.is_some_and(serves) {
            return true;
        }
        self.unset();
        let Some(deadline) = deadline else {
            return true;
        };
        self.set = self.clock.set_alarm(deadline, Waker::from(tree.inbox.clone()));
        self.set.is_some()
    }

    fn unset(&mut self) {
        if let Some(set) = self.set.take() {
            self.clock.unset_alarm(set);
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.unset();
    }
}

/// How often a busy tree looks up from its work, and when it yields.
struct Pace {
    is_virtual: bool,
    turns: u32,
    looks: u32,
    /// The first look and the last.
    span: Option<(Instant, Instant)>,
}

impl Pace {
    fn new(is_virtual: bool) -> Self {
        let turns = if is_virtual { VIRTUAL_TURNS } else { FEW_TURNS };
        Self { is_virtual, turns, looks: 0, span: None }
    }

    /// Says whether it is time to yield.
    fn look(&mut self, now: Instant) -> bool {
        self.looks += 1;
        if self.is_virtual {
            return self.looks >= VIRTUAL_LOOKS;
        }
        let (first, last) = self.span.unwrap_or((now, now));
        self.span = Some((first, now));
        let short = self.looks > 1 && now - last < SHORT;
        self.turns = if short { cmp::min(2 * self.turns, MANY_TURNS) } else { FEW_TURNS };
        now - first >= TIME_SLICE
    }
}
