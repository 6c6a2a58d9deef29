//! A tree as a future. Each tick reads the inbox, polls some ready processes and fires the timers
//! that are due. Between ticks the driver may yield to its executor, or park.

mod alarm;
mod io_check;
mod parallel;
mod reuse;
mod root;
mod shared;
mod thin;
mod time_slice;

use std::mem;
use std::task::{Context, Poll};

use crate::base::sync::Arc;
use crate::error::{Outcome, call_out};
use crate::kernel::task::Task;
use crate::kernel::tree::enter_tree;
use crate::kernel::tree::schedule::poll_flags;
use crate::kernel::tree::schedule::{Message, TreeHandle, WakerState};
use crate::kernel::tree::{State, Tree, TreeOptions};
use crate::sys::{ExecutorTimer, Instant, Stamp};

use self::alarm::Alarm;
use self::io_check::IoCheck;
pub(crate) use self::parallel::{ParallelRoots, RootEnd, SentRoot, SentTree};
pub(crate) use self::root::{LaunchedTree, LocalTree, Root, ThinRoot};
use self::shared::SharedTree;
pub(crate) use self::thin::Polled;
use self::thin::{Share, ThinTree};
use self::time_slice::TimeSlice;
use crate::shared::{Busy, Tick};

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
    timer: Option<Box<dyn ExecutorTimer>>,
    io_check: Option<IoCheck>,
    /// The check with which the tree last yielded.
    yielded: Option<IoCheck>,
    /// How many polls fit in a tick, if the tree was still busy at the end of its last time slice.
    pace: Option<u32>,
    /// How often the driver has yielded. A tree that never parks trims its memory whenever this
    /// wraps.
    yields: u8,
    /// Is held while the tree waits for a timer on the real clock, which is no stall.
    timed: Option<Busy>,
    is_reusable: bool,
    is_explored: bool,
    is_reordered: bool,
}

impl Driver {
    /// Returns the driver of a new tree, whose entry is ready.
    fn start(entry: Task, handle: Arc<TreeHandle>, options: &mut TreeOptions) -> Box<Self> {
        let mut driver = Self::unopened(handle, options);
        let entry = driver.tree.open_root(Some(entry), options);
        driver.tree.state.get_mut().schedule(entry);
        driver
    }

    fn new(handle: Arc<TreeHandle>, options: &mut TreeOptions) -> Self {
        let state = DriverState {
            spare: WakerState::new(&handle),
            messages: Vec::new(),
            alarm: Alarm::new(options.clock.clone()),
            timer: options.timer.take(),
            io_check: None,
            yielded: None,
            pace: None,
            yields: 0,
            timed: None,
            is_reusable: options.is_reusable(),
            is_explored: options.is_explored(),
            is_reordered: options.is_reordered(),
        };
        let tree = Tree::new(handle, options);
        Self { tree, state }
    }

    /// Polls the tree. This must not be called again once it has returned `Ready`.
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Outcome> {
        let poll = poll_flags::with_fresh_flags(|| {
            enter_tree(&self.tree, || self.state.work(&self.tree, context))
        });
        self.tree.state.get_mut().tally.flush();
        poll
    }
}

impl DriverState {
    fn work(&mut self, tree: &Tree, context: &mut Context<'_>) -> Poll<Outcome> {
        let mut slice = if self.is_explored {
            TimeSlice::of_one_poll()
        } else {
            TimeSlice::new(self.alarm.clock.is_virtual(), self.pace.take())
        };
        tree.state.borrow_mut().budget_spent = false;
        loop {
            let pending_until = self.io_check.as_ref().and_then(IoCheck::pending_until);
            tree.state.borrow_mut().now = Stamp::default();
            self.read_inbox(tree);
            if pending_until.is_some() {
                self.alarm.set(pending_until, tree);
                if tree.handle.wait(context.waker()) {
                    return Poll::Pending;
                }
                continue;
            }
            if let Some(check) = self.io_check.take() {
                self.fire_late_timeouts(tree, check.began);
            }
            if self.alarm.clock.has_crashed() {
                tree.crash();
            }
            if self.run(tree, slice.polls)
                && let Some(idle) = &tree.idle
            {
                let mut state = tree.state.borrow_mut();
                let tick = Tick {
                    has_progressed: mem::take(&mut state.has_progressed),
                    has_waited: state.cedes.is_none(),
                };
                drop(state);
                idle.note_steps(tick);
            }
            let mut state = tree.state.borrow_mut();
            if let Some(outcome) = state.outcome.take() {
                drop(state);
                tree.observe_outcome(&outcome);
                tree.handle.close();
                tree.abandon_timers();
                self.alarm.set(None, tree);
                return Poll::Ready(outcome);
            }
            let given = u64::from(slice.polls - state.queue.allowance);
            state.check_executor_budget();
            state.cedes = Some(state.cedes.map_or(0, |cedes| cedes + given));
            let only_cedes = state.cedes >= Some(CEDES) && self.alarm.clock.is_of_run();
            let timed = (state.timers.next()).is_some_and(|next| !self.alarm.serves(next.deadline));
            let busy = !state.queue.is_empty();
            drop(state);
            if only_cedes {
                self.jump_while_ceding(tree);
            }
            let now = (timed || busy || tree.handle.is_notified()).then(|| self.alarm.clock.now());
            let overdue = now.is_some_and(|now| slice.tick(now));
            if now.is_some_and(|now| tree.promote_for_timers(now)) {
                self.run_ready(tree);
                if tree.state.borrow().outcome.is_some() {
                    continue;
                }
            }
            if let Some(now) = now
                && !tree.fire_timers(now, |state, _| state.clock.is_virtual())
            {
                self.io_check = Some(IoCheck::begin(now, &tree.handle));
                continue;
            }
            let (is_idle, spent) =
                tree.update(|state| (state.queue.is_empty(), state.budget_spent));
            if is_idle && !tree.handle.is_notified() {
                if self.park(tree) && tree.handle.wait(context.waker()) {
                    return Poll::Pending;
                }
            } else if overdue || spent {
                if overdue && slice.is_timed() {
                    tree.time_slices.update(|count| count.wrapping_add(1));
                }
                self.pace = Some(slice.polls);
                self.yield_now(tree, now.filter(|_| !self.is_explored), context);
                return Poll::Pending;
            }
        }
    }

    /// Makes up to `polls` polls, and returns whether any process was ready.
    #[inline(always)]
    fn run(&mut self, tree: &Tree, polls: u32) -> bool {
        if self.is_reordered {
            self.run_reordered(tree, polls)
        } else {
            tree.run(polls, &mut self.spare)
        }
    }

    /// Makes as many polls as there are processes ready.
    fn run_ready(&mut self, tree: &Tree) {
        let ready = tree.state.borrow().queue.len();
        self.run(tree, ready.try_into().unwrap_or(u32::MAX));
    }

    /// Like `run`, with a choice before each poll.
    #[cold]
    fn run_reordered(&mut self, tree: &Tree, polls: u32) -> bool {
        let mut left = polls;
        while left > 0 {
            tree.state.borrow_mut().reorder();
            if !tree.run(1, &mut self.spare) {
                break;
            }
            left -= 1;
            if tree.state.borrow().budget_spent {
                break;
            }
        }
        tree.state.borrow_mut().queue.allowance = left;
        left < polls
    }

    /// Lets the executor run its other tasks, and poll its I/O, before it polls this tree again.
    ///
    /// A task that merely wakes itself would get 61 time slices before tokio next looked at a socket.
    fn yield_now(&mut self, tree: &Tree, now: Option<Instant>, context: &Context<'_>) {
        self.yields = self.yields.wrapping_add(1);
        if self.yields == 0 {
            tree.state.borrow_mut().trim();
        }
        if self.alarm.clock.is_virtual() {
            // Another tree that only cedes may move the clock, and must not pass this one's timer.
            self.alarm.set(next_deadline(tree), tree);
        } else if let Some(now) = now
            // An executor that has not answered the last check may be blocked further up the stack.
            && self.yielded.as_ref().is_none_or(IoCheck::is_answered)
            && let limit @ Some(_) = self.yielded.insert(IoCheck::begin(now, &tree.handle)).pending_until()
            && self.alarm.try_set(limit, || tree.waker()).is_ok()
            && tree.handle.wait(context.waker())
        {
            return;
        }
        context.waker().wake_by_ref();
    }

    /// Fires timeouts on the real clock, which are always noticed a little late. What their work
    /// waited for may have come in time, so its woken processes run first, and those that they wake.
    fn fire_late_timeouts(&mut self, tree: &Tree, now: Instant) {
        for _ in 0..LATE_ROUNDS {
            if tree.fire_timers(now, |state, scope| !state.has_woken_process(scope)) {
                return;
            }
            self.run_ready(tree);
        }
        tree.fire_timers(now, |_, _| true);
    }

    fn read_inbox(&mut self, tree: &Tree) {
        // A promotion can leave a tree that has ended, or that is in the middle of a hand-over.
        let is_between_steps =
            |state: &State| state.outcome.is_none() && !state.queue.is_handing_over();
        if tree.handle.is_notified() && is_between_steps(&tree.state.borrow()) {
            tree.handle.collect(&mut self.messages);
            self.messages
                .drain(..)
                .for_each(|message| receive(tree, message));
            self.messages.shrink_to(MESSAGES_KEPT);
        }
    }

    /// Sets the alarm for the next timer, and returns whether the tree should now wait. It should
    /// not if the virtual clock has reached that timer.
    fn park(&mut self, tree: &Tree) -> bool {
        tree.state.borrow_mut().trim();
        let next = next_deadline(tree);
        if let Some(idle) = tree
            .idle
            .as_ref()
            .filter(|_| !self.alarm.clock.is_virtual())
        {
            self.timed = next.map(|_| idle.busy());
        }
        if let (Some(timer), Some(next)) = (&mut self.timer, next)
            && self.alarm.try_set_on(&mut **timer, next, tree)
        {
            return true;
        }
        self.alarm.set(next, tree)
    }

    fn jump_while_ceding(&mut self, tree: &Tree) {
        if tree
            .idle
            .as_ref()
            .is_some_and(|idle| idle.workload().busy <= 1)
        {
            tree.state.borrow_mut().cedes = None;
            if self.alarm.set(next_deadline(tree), tree) {
                self.alarm.clock.jump();
            }
        }
    }
}

fn next_deadline(tree: &Tree) -> Option<Instant> {
    tree.state.borrow().timers.next().map(|id| id.deadline)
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
        Message::ClearDeadline => tree.state.borrow_mut().outer_deadline = None,
        Message::DropTimer(id) => call_out(|| drop(tree.update(|state| state.timers.unset(id)))),
        Message::Later(waker) => call_out(|| waker.wake()),
        Message::Snapshot(asker) => drop(asker.send(tree.partial_snapshot())),
    }
}
