//! Polls a launch's scopes while they are thin, with the executor's own waker, and builds the tree when
//! one of them needs it. `tree/thin` says what thin scopes can do.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem;
use std::task::{Context, Waker};

use super::Driver;
use super::alarm::Alarm;
use crate::base::label::Site;
use crate::base::local::with_local;
use crate::base::sync::Arc;
use crate::kernel::task::Task;
use crate::kernel::tree::schedule::{PollFlags, TreeHandle, poll_flags};
use crate::kernel::tree::thin::{self, Base, History, Step, ThinPoll, ThinScopes, Unbuilt};
use crate::kernel::tree::{PartialSnapshot, Tree, TreeOptions, running};
use crate::shared::{Clock, Tick};
use crate::sys::executor::{self, TIME_SLICE};
use crate::sys::{Instant, Stamp, TimerId, signal_counts};

/// How many a thread keeps for reuse. Each keeps its alarm, which usually serves the next timeout too.
const KEPT: usize = 64;

/// How many scopes or items may start between two checks of whether a launch is busy. That is enough for
/// a timeout round a few items.
const STEPS_PER_CHECK: u32 = 8;
/// How many may start in one poll. On a virtual clock, this alone decides.
const MAX_STEPS: u32 = 32;

thread_local! {
    #[allow(clippy::vec_box, reason = "they are large, and must not be copied")]
    static SPARE: RefCell<Vec<Box<ThinTree>>> = const { RefCell::new(Vec::new()) };
    static HISTORY: History = const { History::new() };
}

/// A tree that has started, and may not have been built.
pub(in crate::kernel) struct ThinTree {
    scopes: ThinScopes,
    /// Where the root was started.
    site: &'static Site,
    /// `None` stands for the defaults.
    options: Cell<Option<Box<TreeOptions>>>,
    clock: Clock,
    outer_deadline: Option<Instant>,
    has_grace: bool,
    cleanup_depth: u16,
    /// Is present once the scopes have been promoted.
    driver: OnceCell<Box<Driver>>,
    alarm: Alarm,
    /// Whether the alarm has an executor's waker.
    is_timed: bool,
    /// Whether the next poll has nothing to do.
    pub(in crate::kernel) skips_poll: bool,
    /// How many polls have begun, and how many timers have been reserved.
    polls: u64,
    timers: Cell<u64>,
    /// No timer of the scopes is earlier. With `None` they have none.
    earliest: Cell<Option<Instant>>,
    /// The latest reading of the clock in this poll.
    now: Cell<Option<Instant>>,
    /// How many of the program's signals had arrived when these scopes, or earlier ones, were promoted.
    os_signals_seen: Cell<u32>,
}

/// How a poll leaves a [`ThinTree`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Polled {
    /// The root has its value, or has been cancelled.
    Ended,
    Waiting,
    /// Its driver must be polled now.
    Promoted,
}

/// Gives a tree that is being promoted its handle. It must run no user code.
pub(super) type Share<'a> = &'a mut dyn FnMut() -> Arc<TreeHandle>;

impl ThinTree {
    /// Whether the next launch of the work at `site` should start thin. One that will be promoted is a fifth
    /// cheaper if it starts as a tree.
    #[inline]
    pub(super) fn is_worthwhile(site: &'static Site) -> bool {
        thin::is_allowed() && !with_local(&HISTORY, |history| history.will_skip(site))
    }

    /// The same, and counts a launch that should not.
    pub(super) fn is_chosen(site: &'static Site) -> bool {
        thin::is_allowed() && !with_local(&HISTORY, |history| history.skips(site))
    }

    #[inline]
    pub(in crate::kernel) fn start(
        mut entry: Task,
        mut options: Option<Box<TreeOptions>>,
    ) -> Box<Self> {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut tree = spare.ok().flatten().unwrap_or_else(Self::new);
        (tree.polls, tree.outer_deadline, tree.has_grace) = (0, None, false);
        (tree.site, tree.cleanup_depth) = (entry.site(), 0);
        tree.timers.set(0);
        tree.earliest.set(None);
        let mut may_wait = true;
        if let Some(options) = &mut options {
            (tree.clock, tree.outer_deadline) = (options.clock.clone(), options.deadline);
            (tree.has_grace, tree.cleanup_depth) =
                (options.grace.is_some(), options.cleanup_depth());
            may_wait = ThinScopes::may_wait_on(&options.clock, options.idle.is_some());
            entry.start_with(mem::take(&mut options.bindings));
        }
        tree.scopes.open_root(entry, may_wait);
        if let Some(options) = &mut options {
            tree.scopes.start_journal(options);
        }
        tree.options.set(options);
        tree
    }

    fn new() -> Box<Self> {
        Box::new(Self {
            scopes: ThinScopes::new(),
            site: Site::NOWHERE,
            options: Cell::new(None),
            clock: Clock::default(),
            outer_deadline: None,
            has_grace: false,
            cleanup_depth: 0,
            driver: OnceCell::new(),
            alarm: Alarm::new(Clock::default()),
            is_timed: false,
            skips_poll: false,
            polls: 0,
            timers: Cell::new(0),
            earliest: Cell::new(None),
            now: Cell::new(None),
            os_signals_seen: Cell::new(0),
        })
    }

    /// Keeps the memory of a tree that has ended or been promoted, and returns the driver of the latter.
    #[inline]
    pub(super) fn retire(mut self: Box<Self>) -> Option<Box<Driver>> {
        if mem::take(&mut self.is_timed) {
            self.alarm.clear_target();
        }
        // On a virtual clock, every launch that waits is promoted.
        if !self.clock.is_virtual() {
            with_local(&HISTORY, |it| it.note(self.site, !self.is_promoted()));
        }
        self.scopes.recycle_root();
        (self.clock, self.skips_poll) = (Clock::default(), false);
        let (_options, driver) = (self.options.take(), self.driver.take());
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < KEPT {
                spare.push(self);
            }
        });
        driver
    }

    /// Like `retire`, for a tree that has ended. Returns its options, less the context and the journal.
    #[inline]
    pub(in crate::kernel) fn finish(self: Box<Self>) -> Option<Box<TreeOptions>> {
        let options = self.options.take();
        self.retire();
        options
    }

    #[inline]
    pub(in crate::kernel) fn has_cleanup(&self) -> bool {
        self.scopes.has_cleanup()
    }

    pub(super) fn is_entry_over(&self) -> bool {
        self.scopes.is_decided()
    }

    /// Says that the tree may now be polled on another thread than the one that holds its `Join`.
    pub(super) fn shared(mut self: Box<Self>) -> Box<Self> {
        self.scopes.is_shared = true;
        self
    }

    #[inline(always)]
    pub(super) fn is_promoted(&self) -> bool {
        self.driver.get().is_some()
    }

    pub(super) fn has_ended(&self) -> bool {
        !self.is_promoted() && self.scopes.has_ended()
    }

    /// Polls the root, and so each frame that waits. `has_mail` says whether a message may be waiting.
    #[inline]
    pub(in crate::kernel) fn poll(
        &mut self,
        executor: &Waker,
        has_mail: &dyn Fn() -> bool,
        share: Share<'_>,
    ) -> Polled {
        if mem::take(&mut self.skips_poll) {
            return Polled::Waiting;
        }
        self.polls += 1;
        let mut needs_tree = self.has_new_os_signals();
        if let Some(options) = self.options.get_mut() {
            needs_tree |= options.clock.has_crashed();
            if let Some(idle) = &options.idle {
                idle.note_steps(Tick {
                    has_progressed: true,
                    has_waited: true,
                });
            }
        }
        if !needs_tree {
            let polled = self.run(executor, has_mail, share, |launch, poll, context| {
                launch.resume(poll, context)
            });
            if polled != Polled::Waiting || self.set_alarm(executor) {
                return polled;
            }
        }
        self.promote_between_polls(share());
        Polled::Promoted
    }

    /// Drops every frame, innermost first, unless one has cleanup.
    #[inline]
    pub(in crate::kernel) fn try_cancel(&mut self, share: Share<'_>) -> Polled {
        if !self.scopes.try_cancel_root() {
            return Polled::Waiting;
        }
        self.run(Waker::noop(), &|| false, share, |_, poll, _| {
            poll.drop_root()
        })
    }

    /// Notes the time of the waits that have begun in the last poll, for snapshots.
    pub(super) fn stamp_waits(&mut self) {
        let (mut stamp, now) = (Stamp::default(), self.now.get());
        let read = || now.unwrap_or_else(|| self.clock.now());
        self.scopes.stamp_waits(|| stamp.or_read(read));
    }

    pub(super) fn partial_snapshot(&self) -> PartialSnapshot {
        match self.driver.get() {
            Some(driver) => driver.tree.partial_snapshot(),
            None if self.has_ended() => PartialSnapshot::default(),
            None => {
                let now = Stamp::new(self.clock.now());
                self.scopes.partial_snapshot(self.polls, now)
            }
        }
    }

    #[inline(always)]
    fn run(
        &mut self,
        executor: &Waker,
        has_mail: &dyn Fn() -> bool,
        share: Share<'_>,
        work: impl FnOnce(&LaunchPoll<'_>, &ThinPoll<'_>, &mut Context<'_>) -> Step,
    ) -> Polled {
        self.now.set(None);
        let launch = LaunchPoll {
            tree: self,
            has_mail,
            share: Cell::new(Some(share)),
            steps: Cell::new(0),
            began: Cell::new(None),
            was_busy: Cell::new(false),
        };
        let step = ThinPoll::enter(
            &self.scopes,
            Base::Launch(&launch),
            executor,
            |poll, context| work(&launch, poll, context),
        );
        let was_busy = launch.was_busy.get();
        self.scopes.tally.flush();
        if let Some(driver) = self.driver.get_mut()
            && (was_busy || executor::is_budget_spent())
        {
            // The tree attends to its timers and its executor before it polls anything.
            driver.state.pace = Some(0);
        }
        match step {
            Step::Ended => Polled::Ended,
            Step::Suspended => Polled::Waiting,
            Step::Promoted => Polled::Promoted,
            Step::Failed => unreachable!("a root fails in the tree"),
        }
    }

    /// Has `executor` woken for the earliest timer. Returns false if that is due, or if no alarm can be
    /// set: a tree deals with both, and with a virtual clock.
    #[inline]
    fn set_alarm(&mut self, executor: &Waker) -> bool {
        if self.clock.is_virtual() {
            return false;
        }
        let Some(earliest) = self.earliest.get() else {
            return true;
        };
        self.is_timed = true;
        self.alarm.retarget(|| executor.clone());
        // The alarm that an earlier launch has left usually serves, and the scopes are then not searched.
        self.alarm.serves(earliest) || self.reset_alarm(executor)
    }

    #[inline(never)]
    fn reset_alarm(&mut self, executor: &Waker) -> bool {
        let next = self.next_timer().map(|timer| timer.deadline);
        self.earliest.set(next);
        next.is_none_or(|deadline| {
            self.alarm.serves(deadline)
                || self.read_clock() < deadline
                    && self.alarm.try_set(next, || executor.clone()).is_ok()
        })
    }

    #[inline(always)]
    fn next_timer(&self) -> Option<TimerId> {
        self.earliest.get().and_then(|_| self.scopes.next_timer())
    }

    #[inline]
    fn read_clock(&self) -> Instant {
        let now = self.clock.now();
        self.now.set(Some(now));
        now
    }

    #[inline]
    fn has_new_os_signals(&self) -> bool {
        signal_counts::total() != self.os_signals_seen.get()
    }

    pub(super) fn promote_between_polls(&self, handle: Arc<TreeHandle>) {
        self.promote(handle);
        self.scopes.clear();
    }

    /// Builds the tree.
    #[cold]
    fn promote(&self, handle: Arc<TreeHandle>) -> &Tree {
        let mut options = (self.options.take()).map_or_else(TreeOptions::of_thin_root, |it| *it);
        let mut driver = Driver::unopened(handle, &mut options);
        driver
            .tree
            .adopt(&self.scopes, &mut options, self.timers.take());
        driver.tree.state.get_mut().steps += self.polls;
        self.scopes.tally.flush();
        self.os_signals_seen.set(signal_counts::total());
        &self.driver.get_or_init(|| driver).tree
    }
}

/// One poll of a [`ThinTree`], as the base of its scopes.
struct LaunchPoll<'a> {
    tree: &'a ThinTree,
    has_mail: &'a dyn Fn() -> bool,
    share: Cell<Option<Share<'a>>>,
    /// How many scopes and items have started, or how often the root has ceded.
    steps: Cell<u32>,
    /// The first reading of the clock.
    began: Cell<Option<Instant>>,
    was_busy: Cell<bool>,
}

impl LaunchPoll<'_> {
    /// Polls the root, and again for as long as it only cedes.
    #[inline(always)]
    fn resume(&self, poll: &ThinPoll<'_>, context: &mut Context<'_>) -> Step {
        loop {
            poll_flags::begin(PollFlags::empty());
            let step = poll.resume_root(context);
            if step != Step::Suspended || !poll_flags::is_raised(PollFlags::CEDED) {
                return step;
            }
            self.steps.set(self.steps.get() + 1);
            if self.check() {
                running::promote();
                return Step::Promoted;
            }
        }
    }

    /// Whether the scopes have used up their turn, have a message, or have a timer that is due. Only a
    /// tree shares its thread fairly, and serves those meanwhile (rule 7).
    #[inline(never)]
    fn check(&self) -> bool {
        let is_late = || {
            let next = self.tree.next_timer();
            // A tree does not time its first few polls either.
            if self.steps.get() == 1 && next.is_none() {
                return false;
            }
            let now = self.now();
            self.began.get().is_some_and(|it| now - it >= TIME_SLICE)
                || next.is_some_and(|timer| timer.deadline <= now)
        };
        let is_busy = self.steps.get() >= MAX_STEPS
            || self.has_mail()
            || self.tree.has_new_os_signals()
            || executor::is_budget_spent()
            || !self.tree.clock.is_virtual() && is_late();
        self.was_busy.set(is_busy);
        is_busy
    }
}

impl Unbuilt for LaunchPoll<'_> {
    fn build(&self) -> &Tree {
        let share = self.share.take().expect("scopes are promoted once");
        self.tree.promote(share())
    }

    fn is_busy(&self) -> bool {
        let steps = self.steps.get() + 1;
        self.steps.set(steps);
        (steps.is_multiple_of(STEPS_PER_CHECK) || self.tree.has_new_os_signals()) && self.check()
    }

    fn clock(&self) -> &Clock {
        &self.tree.clock
    }

    fn now(&self) -> Instant {
        let now = self.tree.read_clock();
        self.began.set(self.began.get().or(Some(now)));
        now
    }

    fn reserve_timer(&self, deadline: Instant) -> TimerId {
        let ThinTree {
            timers, earliest, ..
        } = self.tree;
        earliest.update(|it| Some(it.map_or(deadline, |it| it.min(deadline))));
        timers.update(|serial| serial + 1);
        let serial = timers.get();
        TimerId { deadline, serial }
    }

    fn deadline(&self) -> Option<Instant> {
        self.tree.outer_deadline
    }

    fn has_grace(&self) -> bool {
        self.tree.has_grace
    }

    fn cleanup_depth(&self) -> u16 {
        self.tree.cleanup_depth
    }

    fn has_mail(&self) -> bool {
        (self.has_mail)()
    }
}
