//! A tree as a future: it gives turns, reads its inbox and its clock, yields, and rests.

use std::mem;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::alarm::Alarm;
use super::io_check::IoCheck;
use super::pace::Pace;
use crate::failure::{Fault, Stalled, call_out};
use crate::raw::{self, Task};
use crate::schedule::turn;
use crate::schedule::{Bell, Message};
use crate::sync::Arc;
use crate::time::{Clock, after};
use crate::tree::{Roots, State, Tree, Watch};
use crate::{ScopeError, Snapshot};

/// After this many cedes in a row, the virtual clock stops waiting for the tree to rest (rule 6).
const CEDES: u64 = 1_000_000;

/// A tree that has had room for more scopes, processes or messages than this is not reused.
const SMALL: usize = 32;

/// For how many messages a tree keeps room after a burst.
const MAIL_KEPT: usize = 1024;

pub(crate) type Outcome = Result<(), ScopeError>;

pub(crate) struct Driver {
    pub(crate) tree: Tree,
    duties: Duties,
}

/// What only the driver touches, apart from the tree, which it shares with the processes.
struct Duties {
    spare: Arc<Bell>,
    mail: Vec<Message>,
    /// Stands for the tree's earliest timer while it rests.
    alarm: Alarm,
    stall: Option<Stall>,
    io_check: Option<IoCheck>,
    /// How often it has yielded. A tree that never rests trims its memory every so often.
    yields: u8,
    /// Whether the census counts it as resting.
    resting: bool,
    /// Whether it has given a turn since it last rested, and since it last yielded to look again.
    worked: bool,
    must_look_again: bool,
    ended: bool,
}

struct Stall {
    limit: Duration,
    alarm: Alarm,
    declared: bool,
}

impl Driver {
    pub(crate) fn new(
        tree: Tree,
        entry: Task,
        roots: Roots,
        stall_limit: Option<Duration>,
    ) -> Self {
        tree.state.borrow_mut().open_root(entry, roots);
        let stall = |limit| Stall {
            limit,
            alarm: Alarm::new(Clock::new(false)),
            declared: false,
        };
        let duties = Duties {
            spare: Bell::new(&tree.inbox),
            mail: Vec::new(),
            alarm: Alarm::new(tree.state.borrow().clock.clone()),
            stall: stall_limit.map(stall),
            io_check: None,
            yields: 0,
            resting: false,
            worked: false,
            must_look_again: false,
            ended: false,
        };
        Self { tree, duties }
    }

    /// Must not be called again once it is ready.
    pub(crate) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Outcome> {
        turn::set_aside(|| raw::enter(&self.tree, || self.duties.work(&self.tree, context)))
    }

    pub(super) fn has_ended(&self) -> bool {
        self.duties.ended
    }

    /// Readies a tree that has ended for [`restart`](Self::restart). Refuses if it has grown, or if
    /// any handle or waker could still reach it, which shows as a count of its inbox.
    pub(super) fn retire(&mut self) -> bool {
        let Self { tree, duties } = self;
        let state = tree.state.get_mut();
        state.watch = Watch::default();
        // The caller, the tree and its spare bell have one each.
        let known = 3
            + state.bells.len()
            + usize::from(duties.alarm.chime.is_some())
            + usize::from(tree.spare_inbox.get_mut().is_some());
        let rooms = [
            state.scopes.capacity(),
            state.processes.capacity(),
            duties.mail.capacity(),
        ];
        rooms.iter().all(|&room| room <= SMALL) && Arc::strong_count(&tree.inbox) == known
    }

    /// Opens a new root in a retired tree. Keys have versions, so nothing of the last one is left.
    pub(super) fn restart(&mut self, entry: Task, watch: Watch) {
        self.tree.inbox.reopen();
        self.duties.ended = false;
        let state = self.tree.state.get_mut();
        state.watch = watch;
        state.open_root(entry, Roots::default());
    }
}

impl Duties {
    fn work(&mut self, tree: &Tree, context: &mut Context<'_>) -> Poll<Outcome> {
        let mut pace = Pace::new(self.alarm.clock.is_virtual());
        tree.state.borrow_mut().host_spent = false;
        loop {
            let pending_until = self.io_check.as_ref().and_then(IoCheck::pending_until);
            self.rouse(tree);
            if pending_until.is_some() {
                self.alarm.set(pending_until, None, tree);
                if tree.inbox.wait(context.waker()) {
                    return Poll::Pending;
                }
                continue;
            }
            if let Some(check) = self.io_check.take() {
                tree.fire_timers(check.began, true);
            }
            if tree.run(pace.turns, &mut self.spare) {
                (self.worked, self.must_look_again) = (true, true);
            }
            let mut state = tree.state.borrow_mut();
            if let Some(outcome) = state.outcome.take() {
                drop(state);
                tree.inbox.close();
                tree.abandon_timers();
                self.alarm.set(None, None, tree);
                self.ended = true;
                return Poll::Ready(outcome);
            }
            let given = u64::from(pace.turns - state.queue.allowance);
            state.heed_host_budget();
            state.cedes = Some(state.cedes.map_or(0, |cedes| cedes + given));
            let only_cedes = self.alarm.clock.is_virtual() && state.cedes >= Some(CEDES);
            let (timed, busy) = (state.timers.next().is_some(), !state.queue.is_empty());
            drop(state);
            if only_cedes {
                self.jump_while_ceding(tree);
            }
            let now = (timed || busy || tree.inbox.is_flagged()).then(|| self.alarm.clock.now());
            let overdue = now.is_some_and(|now| pace.look(now));
            if let Some(now) = now
                && !tree.fire_timers(now, self.alarm.clock.is_virtual())
            {
                self.io_check = Some(IoCheck::begin(now, &tree.inbox));
                continue;
            }
            let (idle, spent) = tree.update(|state| (state.queue.is_empty(), state.host_spent));
            if idle && !tree.inbox.is_flagged() && !self.is_due_to_look_again() {
                if self.rest(tree, now) && tree.inbox.wait(context.waker()) {
                    return Poll::Pending;
                }
            } else if overdue || spent || (idle && !tree.inbox.is_flagged()) {
                self.yields = self.yields.wrapping_add(1);
                if self.yields == 0 {
                    tree.state.borrow_mut().trim();
                }
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
    }

    /// Before the virtual clock jumps, the host gets a chance to deliver wake-ups that it deferred.
    fn is_due_to_look_again(&mut self) -> bool {
        self.alarm.clock.is_virtual() && mem::take(&mut self.must_look_again)
    }

    /// Counts the tree as busy, reads its inbox, and sees whether it has stalled.
    fn rouse(&mut self, tree: &Tree) {
        let census = tree
            .census
            .as_ref()
            .filter(|_| mem::take(&mut self.resting));
        let quiet = census.map(|census| census.rouse(&tree.inbox));
        if tree.inbox.is_flagged() {
            tree.inbox.collect(&mut self.mail);
            self.mail
                .drain(..)
                .for_each(|message| receive(tree, message));
            self.mail.shrink_to(MAIL_KEPT);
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
    fn rest(&mut self, tree: &Tree, now: Option<Instant>) -> bool {
        let clock = self.alarm.clock.clone();
        tree.state.borrow_mut().trim();
        let (next, threads) = commitments(tree);
        if !self.alarm.set(next, now, tree) {
            return false;
        }
        let quiet = threads == 0 && (clock.is_virtual() || next.is_none());
        let Some(census) = tree.census.as_ref().filter(|_| quiet) else {
            return true;
        };
        let Some(since) = census.rest(&tree.inbox, mem::take(&mut self.worked), &clock) else {
            self.worked = true;
            clock.jump();
            return false;
        };
        self.resting = true;
        if let Some(stall) = &mut self.stall {
            stall.alarm.set(after(since, stall.limit), None, tree);
        }
        true
    }

    fn jump_while_ceding(&mut self, tree: &Tree) {
        let (next, threads) = commitments(tree);
        if threads == 0
            && tree
                .census
                .as_ref()
                .is_some_and(|census| census.is_last_awake())
        {
            tree.state.borrow_mut().cedes = None;
            if self.alarm.set(next, None, tree) {
                self.alarm.clock.jump();
            }
        }
    }
}

/// The deadline of the next timer, and how many `blocking!` calls are under way.
fn commitments(tree: &Tree) -> (Option<Instant>, usize) {
    let state = tree.state.borrow();
    (state.timers.next().map(|id| id.deadline), state.threads)
}

fn receive(tree: &Tree, message: Message) {
    match message {
        Message::Ring(bell) => tree.update(|state| state.wake(bell.answer())),
        Message::Wake(key) => tree.update(|state| state.wake(key)),
        Message::CancelProcess(key) => tree.update(|state| state.cancel_process(key)),
        Message::CancelRoot => tree.update(State::cancel_root),
        Message::ForceRoot => drop(tree.update(|state| state.force(state.root))),
        Message::FailRoot(fault) => {
            tree.fail_scope(tree.update(|state| state.root), fault);
            tree.do_chores();
        }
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
