//! What thin scopes hang from, when a scope may be thin, and how a process keeps those that wait.

use std::cell::RefCell;
use std::mem;
use std::sync::OnceLock;
use std::task::Context;

use super::arms::share_budget;
use super::{ROOT, Step, ThinKind, ThinPoll, ThinScopes};
use crate::kernel::task::{ProcessKey, Task};
use crate::kernel::tree::current::{if_thin, with_thin};
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::time::TimerAction;
use crate::kernel::tree::{Bindings, Flags, State, Tree, current};
use crate::shared::Clock;
use crate::sys::{Instant, TimerId};

/// How many unused sets of thin scopes a tree keeps for reuse.
const KEPT: usize = 8;

/// The thin scopes of a process, between its polls.
pub(crate) type StoredThin = Box<RefCell<ThinScopes>>;

#[derive(Clone, Copy)]
pub(in crate::kernel) enum Base<'a> {
    /// The running process of this tree.
    Process(&'a Tree),
    Launch(&'a dyn Unbuilt),
}

/// A launch whose tree has not been built.
pub(in crate::kernel) trait Unbuilt {
    /// Builds the tree, and has it adopt the scopes. No user code runs.
    fn build(&self) -> &Tree;

    /// Counts a frame that is about to be polled in place, and returns whether the launch has kept its
    /// thread for so long that it needs a tree (rule 7).
    fn is_busy(&self) -> bool;

    fn clock(&self) -> &Clock;

    /// Reads the clock.
    fn now(&self) -> Instant;

    /// Takes a place in the order of the timers that the tree would have.
    fn reserve_timer(&self, deadline: Instant) -> TimerId;

    /// When a timeout outside the launch will cancel it.
    fn deadline(&self) -> Option<Instant>;
}

/// When scopes are promoted. Only a debug build reads `SHAJARA_PROMOTE`, so that the tests can run each way.
#[derive(Clone, Copy, PartialEq)]
enum Promotion {
    Always,
    WhenNeeded,
    /// As late on a virtual clock as on the real one.
    Late,
}

#[inline(always)]
fn promotion() -> Promotion {
    static CHOSEN: OnceLock<Promotion> = OnceLock::new();
    if !cfg!(debug_assertions) {
        return Promotion::WhenNeeded;
    }
    *CHOSEN.get_or_init(|| match std::env::var_os("SHAJARA_PROMOTE") {
        None => Promotion::WhenNeeded,
        Some(value) if value == "late" => Promotion::Late,
        Some(_) => Promotion::Always,
    })
}

/// Whether anything may be polled in place.
#[inline(always)]
pub(in crate::kernel) fn is_allowed() -> bool {
    promotion() != Promotion::Always
}

impl ThinScopes {
    /// Whether, in a tree with this clock, thin scopes may wait, and arms and flows run ahead of the queue.
    ///
    /// A run that moves its clock, or `is_tracked` for stalls, has to know what each process waits for. And
    /// the order of a test should not depend on which of its scopes are thin.
    #[inline]
    pub(crate) fn may_wait_on(clock: &Clock, is_tracked: bool) -> bool {
        !(is_tracked || clock.is_virtual()) || promotion() == Promotion::Late
    }
}

impl<'a> Base<'a> {
    #[inline(always)]
    pub(in crate::kernel::tree) fn tree(self) -> Option<&'a Tree> {
        match self {
            Self::Process(tree) => Some(tree),
            Self::Launch(_) => None,
        }
    }

    #[inline(always)]
    pub(super) fn is_process(self) -> bool {
        self.tree().is_some()
    }

    /// Calls `read` with the base of the running frame, or with that frame's own process.
    #[inline(always)]
    pub(crate) fn of_running<R>(read: impl FnOnce(Base<'_>) -> R) -> R {
        with_thin(|poll| match poll {
            Some(poll) => read(poll.base),
            None => current(|tree| read(Base::Process(tree))),
        })
    }

    /// Reads the clock.
    #[inline(always)]
    pub(crate) fn now(self) -> Instant {
        match self {
            Self::Process(tree) => {
                let mut state = tree.state.borrow_mut();
                let now = state.clock.now();
                state.now.or_read(|| now);
                now
            }
            Self::Launch(launch) => launch.now(),
        }
    }

    pub(crate) fn clock(self) -> Clock {
        match self {
            Self::Process(tree) => tree.state.borrow().clock.clone(),
            Self::Launch(launch) => launch.clock().clone(),
        }
    }

    #[inline(always)]
    pub(crate) fn reserve_timer(self, deadline: Instant) -> TimerId {
        match self {
            Self::Process(tree) => tree.state.borrow_mut().timers.reserve(deadline),
            Self::Launch(launch) => launch.reserve_timer(deadline),
        }
    }

    /// When a timeout will cancel the base.
    pub(crate) fn deadline(self) -> Option<Instant> {
        match self {
            Self::Process(tree) => tree.state.borrow().deadline(tree.running.get()),
            Self::Launch(launch) => launch.deadline(),
        }
    }

    /// The context of the base. That of a launch is with its root.
    #[inline]
    pub(crate) fn bindings(self) -> Bindings {
        let of_process = |tree: &Tree| tree.state.borrow().bindings(tree.running.get());
        self.tree().map(of_process).unwrap_or_default()
    }

    /// Counts a child scope that is about to open, and returns whether its entry may be polled in place.
    #[inline(always)]
    pub(crate) fn try_enter(self) -> bool {
        match self {
            Self::Process(tree) => {
                !tree.has_new_os_signals() && tree.state.borrow_mut().queue.try_enter_in_place()
            }
            Self::Launch(launch) => !launch.is_busy(),
        }
    }

    /// Counts an item that has been polled in place, and returns whether there is time for another.
    #[inline(always)]
    pub(crate) fn try_step(self) -> bool {
        match self {
            Self::Process(tree) => {
                tree.state.borrow_mut().queue.try_step_in_place() && !tree.has_new_os_signals()
            }
            Self::Launch(launch) => !launch.is_busy(),
        }
    }
}

/// Opens a thin scope under the running frame, and gives its entry a first poll. Gives the task back if
/// the scope has to be in the tree, as it does if `kind` gives `None`.
#[inline(always)]
pub(in crate::kernel::tree) fn try_open(
    task: Task,
    kind: impl FnOnce(Base<'_>) -> Option<ThinKind>,
    context: &mut Context<'_>,
) -> Result<Step, Task> {
    Base::of_running(|base| {
        let (site, history) = (task.site(), base.tree().map(|tree| &tree.history));
        let has_room = if_thin(|scopes| scopes.has_room());
        let may_be_thin = poll_flags::may_poll_in_place()
            && has_room.unwrap_or_else(|| base.tree().is_some_and(Tree::has_room_for_thin))
            && !history.is_some_and(|it| it.skips(site));
        let Some(kind) = may_be_thin.then(|| kind(base)).flatten() else {
            return Err(task);
        };
        let step = with_poll(context, |poll, context| match kind {
            ThinKind::Arm(..) => share_budget(poll.open(task, kind, context)),
            _ => poll.open(task, kind, context),
        });
        history.inspect(|it| it.note(site, step));
        Ok(step)
    })
}

/// Calls `work` with the thin scopes under the running frame, which may be a process that has none yet.
#[inline(always)]
pub(in crate::kernel::tree) fn with_poll<R>(
    context: &mut Context<'_>,
    work: impl FnOnce(&ThinPoll<'_>, &mut Context<'_>) -> R,
) -> R {
    with_thin(|poll| match poll {
        Some(poll) => work(poll, context),
        None => current(|tree| {
            let (key, is_tracked) = (tree.running.get(), tree.idle.is_some());
            let scopes = tree.state.borrow_mut().take_thin(key, is_tracked);
            let result = ThinPoll::enter(&scopes, Base::Process(tree), context.waker(), work);
            tree.state.borrow_mut().store_thin(key, scopes);
            result
        }),
    })
}

impl Tree {
    /// Whether the running process may have another thin scope. It may not if its next suspension would do
    /// more than store its frame, or if others follow or choose its steps.
    #[inline(always)]
    fn has_room_for_thin(&self) -> bool {
        const UNUSUAL: Flags = Flags::CANCELED
            .union(Flags::MARKED_TRACE)
            .union(Flags::HAS_SUSPENSION)
            .union(Flags::OBSERVED)
            .union(Flags::CUSTOM_SCHEDULED);
        let (state, key) = (self.state.borrow(), self.running.get());
        let process = &state.processes[key];
        // The tree has to find the scope of a flow, to stop it ahead of its source daemon.
        let is_source =
            process.flags.contains(Flags::DAEMON) && state.scopes[process.scope].is_source();
        let is_full = process.flags.contains(Flags::HAS_THIN)
            && state.thin_of(key).is_some_and(|it| !it.borrow().has_room());
        is_allowed()
            && state.queue.is_fifo()
            && !(process.flags.intersects(UNUSUAL) || is_source || is_full)
    }
}

impl State {
    /// The thin scopes of a process that is not polling them.
    #[inline]
    pub(in crate::kernel::tree) fn thin_of(&self, key: ProcessKey) -> Option<&StoredThin> {
        let has_thin = self.processes[key].flags.contains(Flags::HAS_THIN);
        has_thin.then(|| self.thin.get(key)?.as_ref())?
    }

    /// Takes the thin scopes of a process, or else a set that is empty.
    #[inline(always)]
    pub(super) fn take_thin(&mut self, key: ProcessKey, is_tracked: bool) -> StoredThin {
        let flags = &mut self.processes[key].flags;
        if flags.contains(Flags::HAS_THIN) {
            *flags -= Flags::HAS_THIN;
            return self.thin.entry(key).take().expect("it has thin scopes");
        }
        self.spare_thin.pop().unwrap_or_else(|| {
            let mut scopes = ThinScopes::new();
            scopes.may_wait = ThinScopes::may_wait_on(&self.clock, is_tracked);
            Box::new(RefCell::new(scopes))
        })
    }

    /// Leaves the scopes with their process, if any still waits.
    #[inline(always)]
    pub(super) fn store_thin(&mut self, key: ProcessKey, mut stored: StoredThin) {
        let scopes = stored.get_mut();
        self.tally.take_from(&mut scopes.tally);
        self.cedes = None;
        if scopes.at(ROOT).first_child.is_some() {
            return self.store_waiting(key, stored);
        }
        if let Some(timer) = scopes.timer.take() {
            self.timers.discard(timer);
        }
        if self.spare_thin.len() < KEPT {
            self.spare_thin.push(stored);
        }
    }

    #[inline(never)]
    fn store_waiting(&mut self, key: ProcessKey, mut stored: StoredThin) {
        let scopes = stored.get_mut();
        scopes.stamp_waits(|| self.stamp());
        let next = scopes.next_timer();
        if next != scopes.timer {
            if let Some(timer) = mem::replace(&mut scopes.timer, next) {
                self.timers.discard(timer);
            }
            if let Some(timer) = next {
                self.timers.insert(timer, TimerAction::Promote(key));
            }
        }
        if poll_flags::is_raised(PollFlags::CEDED) {
            self.check_executor_budget();
        }
        self.processes[key].flags |= Flags::HAS_THIN;
        *self.thin.entry(key) = Some(stored);
    }
}
