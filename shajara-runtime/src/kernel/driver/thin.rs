//! Polls a tree's scopes while they are thin, with the executor's own waker, and builds the tree when
//! one of them needs it. `tree/thin` says what thin scopes can do.

use std::cell::{Cell, OnceCell, RefCell};
use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::{mem, ptr};

use super::Driver;
use super::alarm::Alarm;
use crate::base::sync::Arc;
use crate::error::Panic;
use crate::kernel::task::{Promote, StoppedTask, Task, WakeInPlace, with_waker_in_place};
use crate::kernel::tree::enter_thin;
use crate::kernel::tree::idle::Tick;
use crate::kernel::tree::running;
use crate::kernel::tree::running::RunningProcess;
use crate::kernel::tree::schedule::{PollFlags, TreeHandle, poll_flags, unwound};
use crate::kernel::tree::time::Clock;
use crate::kernel::tree::{
    Flags, PartialSnapshot, Step, ThinScopes, Tree, TreeOptions, current, if_thin,
};
use crate::sys::executor;

/// How many a thread keeps for reuse. Each keeps its alarm, which usually serves the next timeout too.
const KEPT: usize = 64;

thread_local! {
    #[allow(clippy::vec_box, reason = "they are large, and must not be copied")]
    static SPARE: RefCell<Vec<Box<ThinTree>>> = const { RefCell::new(Vec::new()) };
}

/// A tree that has started, and may not have been built.
pub(in crate::kernel) struct ThinTree {
    scopes: RefCell<ThinScopes>,
    /// `None` stands for the defaults.
    options: Cell<Option<Box<TreeOptions>>>,
    /// Is present once the scopes have been promoted.
    driver: OnceCell<Box<Driver>>,
    alarm: Alarm,
    /// Whether the alarm has an executor's waker.
    is_timed: bool,
    /// Whether the next poll has nothing to do.
    pub(in crate::kernel) skips_poll: bool,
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

/// Whether `SHAJARA_PROMOTE` asks for every tree to be built at its start. Only a debug build reads it, so
/// that the tests can run both ways.
#[inline]
pub(super) fn always_promotes() -> bool {
    static IS_SET: OnceLock<bool> = OnceLock::new();
    cfg!(debug_assertions) && *IS_SET.get_or_init(|| std::env::var_os("SHAJARA_PROMOTE").is_some())
}

impl ThinTree {
    pub(in crate::kernel) fn start(
        entry: Task,
        mut options: Option<Box<TreeOptions>>,
    ) -> Box<Self> {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut tree = spare.ok().flatten().unwrap_or_else(Self::new);
        tree.scopes
            .get_mut()
            .open_root(entry, options.as_deref_mut());
        tree.options.set(options);
        tree
    }

    fn new() -> Box<Self> {
        Box::new(Self {
            scopes: RefCell::default(),
            options: Cell::new(None),
            driver: OnceCell::new(),
            alarm: Alarm::new(Clock::default()),
            is_timed: false,
            skips_poll: false,
        })
    }

    /// Keeps the memory of a tree that has ended or been promoted, and returns the driver of the latter.
    #[inline]
    pub(super) fn retire(mut self: Box<Self>) -> Option<Box<Driver>> {
        if mem::take(&mut self.is_timed) {
            self.alarm.retarget(None);
        }
        self.scopes.get_mut().clock = Clock::default();
        self.skips_poll = false;
        let (_options, driver) = (self.options.take(), self.driver.take());
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < KEPT {
                spare.push(self);
            }
        });
        driver
    }

    /// Like `retire`, for a tree that has ended.
    #[inline]
    pub(in crate::kernel) fn finish(self: Box<Self>) {
        self.retire();
    }

    #[inline]
    pub(in crate::kernel) fn has_defer(&self) -> bool {
        self.scopes.borrow().has_defer()
    }

    #[inline(always)]
    pub(super) fn is_promoted(&self) -> bool {
        self.driver.get().is_some()
    }

    /// Polls each frame that the executor may have been woken for. `has_mail` says whether a message may be waiting.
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
        if let Some(options) = self.options.get_mut() {
            if options.clock.has_crashed() {
                self.promote(share());
                return Polled::Promoted;
            }
            if let Some(idle) = &options.idle {
                idle.note_steps(Tick {
                    has_progressed: true,
                    has_waited: true,
                });
            }
        }
        self.scopes.get_mut().wake();
        let polled = self.run(executor, has_mail, share);
        if polled == Polled::Waiting && !(self.scopes().may_wait && self.set_alarm(executor)) {
            self.promote(share());
            return Polled::Promoted;
        }
        polled
    }

    /// Drops every frame, innermost first, unless one has cleanup.
    pub(in crate::kernel) fn try_cancel(&mut self, share: Share<'_>) -> Polled {
        if !self.scopes.get_mut().try_cancel_root() {
            return Polled::Waiting;
        }
        self.run(Waker::noop(), &|| false, share)
    }

    pub(in crate::kernel) fn scopes(&mut self) -> &mut ThinScopes {
        self.scopes.get_mut()
    }

    pub(super) fn partial_snapshot(&self) -> PartialSnapshot {
        match self.driver.get() {
            Some(driver) => driver.tree.partial_snapshot(),
            None => self.scopes.borrow().partial_snapshot(),
        }
    }

    #[inline]
    fn run(&mut self, executor: &Waker, has_mail: &dyn Fn() -> bool, share: Share<'_>) -> Polled {
        let poll = ThinPoll {
            tree: self,
            has_mail,
            share: Cell::new(Some(share)),
            waker: FrameWaker {
                executor,
                is_kept: AtomicBool::new(false),
                of_process: OnceLock::new(),
            },
        };
        let is_busy =
            poll_flags::with_fresh_flags(|| enter_thin(poll.scopes(), &poll, || poll.run()));
        drop(poll);
        let scopes = self.scopes.get_mut();
        scopes.tally.flush();
        match self.driver.get_mut().map(|it| &mut **it) {
            Some(Driver { tree, state }) => {
                tree.leave_spare_waker(tree.running.get(), &mut state.spare);
                if is_busy {
                    // The tree attends to its timers and its executor before it polls anything.
                    state.pace = Some(0);
                }
                Polled::Promoted
            }
            None if scopes.has_ended() => Polled::Ended,
            None => Polled::Waiting,
        }
    }

    /// Has `executor` woken for the earliest timeout. Returns false if that is due, or if no alarm can be
    /// set: a tree deals with both.
    #[inline]
    fn set_alarm(&mut self, executor: &Waker) -> bool {
        let scopes = self.scopes.get_mut();
        let Some(deadline) = scopes.next_deadline() else {
            return true;
        };
        self.is_timed = true;
        self.alarm.retarget(Some(executor));
        self.alarm.serves(deadline)
            || scopes.now() < deadline
                && self
                    .alarm
                    .try_set(Some(deadline), || executor.clone())
                    .is_ok()
    }

    /// Builds the tree.
    #[cold]
    pub(super) fn promote(&self, handle: Arc<TreeHandle>) -> &Driver {
        let mut options = (self.options.take()).map_or_else(TreeOptions::of_thin_root, |it| *it);
        let mut driver = Driver::unopened(handle, &mut options);
        let mut scopes = self.scopes.borrow_mut();
        // What the running frame has signalled, such as that it is in cleanup, is not true of the others.
        poll_flags::with_fresh_flags(|| {
            poll_flags::begin(PollFlags::empty());
            driver.tree.adopt(&mut scopes, options);
        });
        scopes.tally.flush();
        self.driver.get_or_init(|| driver)
    }
}

/// One poll of a [`ThinTree`], as the running frame's operations find it.
struct ThinPoll<'a> {
    tree: &'a ThinTree,
    has_mail: &'a dyn Fn() -> bool,
    share: Cell<Option<Share<'a>>>,
    waker: FrameWaker<'a>,
}

impl Promote<Tree> for ThinPoll<'_> {
    /// The running frame becomes the tree's running process.
    fn promote(&self) -> &Tree {
        let share = self.share.take().expect("scopes are promoted once");
        let Driver { tree, state } = self.tree.promote(share());
        state.spare.assign(tree.running.get());
        (self.waker.of_process).get_or_init(|| state.spare.clone().into());
        tree
    }
}

impl ThinPoll<'_> {
    #[inline(always)]
    fn scopes(&self) -> &RefCell<ThinScopes> {
        &self.tree.scopes
    }

    /// Runs frames until none is ready, or they have been promoted. Returns whether that was because they are busy.
    fn run(&self) -> bool {
        poll_flags::replace_waker(self.waker.address());
        with_waker_in_place(&self.waker, |waker| {
            let context = &mut Context::from_waker(waker);
            while !self.tree.is_promoted() {
                let step = self.scopes().borrow_mut().next_step();
                self.waker.is_kept.store(false, Relaxed);
                poll_flags::begin(PollFlags::empty());
                match step {
                    Step::Resume(task) => match unwound(task.resume(context, &RunningProcess)) {
                        Ok(task) => self.suspend(task),
                        Err(stopped) => self.end(stopped),
                    },
                    Step::Drop(task) => self.end(task.stop()),
                    Step::Check if self.is_busy() => {
                        running::promote();
                        return true;
                    }
                    Step::Check => {}
                    Step::Promote => running::promote(),
                    Step::Wait => break,
                }
            }
            false
        })
    }

    #[inline(never)]
    fn is_busy(&self) -> bool {
        (self.has_mail)() || self.scopes().borrow_mut().is_busy()
    }

    #[inline(always)]
    fn suspend(&self, task: Task) {
        let has_kept_waker = self.waker.is_kept.load(Relaxed);
        if self.tree.is_promoted() {
            return suspend_process(Some(task), has_kept_waker);
        }
        let mut scopes = self.scopes().borrow_mut();
        if !scopes.try_suspend(task, has_kept_waker) {
            drop(scopes);
            suspend_process(None, has_kept_waker);
        } else if poll_flags::is_raised(PollFlags::CEDED) || executor::is_budget_spent() {
            scopes.check_soon();
        }
    }

    /// Ends the running frame's scope. Each destructor on the way may promote it.
    #[inline(always)]
    fn end(&self, mut stopped: StoppedTask) {
        stopped.drop_frame(&RunningProcess);
        if !self.tree.is_promoted() {
            let context = self.scopes().borrow_mut().take_context();
            if let Some(context) = context {
                context.drop_values(fail_running_scope);
            }
        }
        if self.tree.is_promoted() || !self.scopes().borrow().can_end(&stopped) {
            return running_tree(|tree| tree.end_poll(tree.running.get(), Err(stopped)));
        }
        let error = self.scopes().borrow().error_of_arm(&stopped);
        let ended = stopped.end(&RunningProcess);
        if self.tree.is_promoted() {
            return running_tree(|tree| tree.remove_process(tree.running.get(), ended));
        }
        self.scopes().borrow_mut().end(error);
    }
}

fn fail_running_scope(panic: Panic) {
    running_tree(|tree| {
        let scope = tree.state.borrow().scope_of(tree.running.get());
        tree.fail_scope(scope, panic.into_raw());
    });
}

/// Promotes the scopes unless that has been done, and changes their tree.
#[cold]
fn running_tree(change: impl FnOnce(&Tree)) {
    current(|tree| {
        change(tree);
        tree.run_deferred();
    });
}

/// Suspends the running frame as a process. With no `task`, the frame has been put back in its scope.
fn suspend_process(task: Option<Task>, has_kept_waker: bool) {
    running_tree(|tree| {
        let (mut state, key) = (tree.state.borrow_mut(), tree.running.get());
        let task = task.unwrap_or_else(|| state.processes[key].begin_poll(Flags::empty()));
        if has_kept_waker {
            // A future has the executor's waker, and needs a poll to get the process's own.
            state.wake(key);
        }
        state.suspend_in_full(key, task);
    });
}

/// What a thin frame is polled with. A clone is the executor's waker, or after promotion the process's.
struct FrameWaker<'a> {
    executor: &'a Waker,
    /// Whether the running frame has used the executor's waker.
    is_kept: AtomicBool,
    of_process: OnceLock<Waker>,
}

impl FrameWaker<'_> {
    fn address(&self) -> Option<NonZero<usize>> {
        NonZero::new(ptr::from_ref(self).addr())
    }

    fn target(&self) -> &Waker {
        self.of_process.get().unwrap_or_else(|| {
            self.is_kept.store(true, Relaxed);
            self.executor
        })
    }
}

impl WakeInPlace for FrameWaker<'_> {
    fn wake_by_ref(&self) {
        if poll_flags::own_waker() == self.address() {
            poll_flags::raise(PollFlags::CEDED);
        } else {
            self.target().wake_by_ref();
        }
    }

    fn to_waker(&self) -> Waker {
        if poll_flags::own_waker() == self.address() && if_thin(|it| it.may_wait) == Some(false) {
            running::promote();
        }
        self.target().clone()
    }
}
