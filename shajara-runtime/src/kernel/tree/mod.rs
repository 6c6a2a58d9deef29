//! The scope tree: its state, and every change to it.
//!
//! Scopes and processes live in slot maps, and name each other by key. A scope lists its processes.
//! Every child scope belongs to one process of its parent: its caller, or else an anchor, which is
//! a member with no frame. Arms and daemon groups have anchors, though an item may start without one.
//!
//! Two invariants hold throughout. No user code runs while the state is borrowed: anything that
//! would run user code is queued as a [`DeferredAction`]. And nothing recurses over the tree (rule
//! 28).

mod ancestry;
mod arms;
mod bare;
mod cancel;
mod converge;
pub(super) mod counters;
mod crash;
mod current;
mod deferred;
mod describe;
mod fail;
mod flags;
mod flows;
mod interrupt;
mod keep;
mod launches;
mod observer;
mod open;
mod opening;
mod options;
mod os_signals;
mod process;
pub(crate) mod running;
pub(super) mod schedule;
mod scope;
pub(crate) mod snapshot;
mod subtree;
mod suspend;
pub(super) mod thin;
pub(super) mod time;
mod traces;
pub(super) mod wait;

use std::cell::{Cell, RefCell};
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;

use slotmap::Key;

use self::counters::Tally;
use self::schedule::{Policy, Queue, TreeHandle, WakerState, poll_flags};
use self::thin::{History, ThinEmitter, ThinPoll, ThinScopes};
use self::time::Timers;
use crate::base::arena::{EagerArena, SideTable};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::sync::Arc;
use crate::error::{Outcome, PartialTrace};
use crate::kernel::task::{ProcessKey, ScopeKey, Task};
use crate::shared::{Clock, IdleTracker};
use crate::sys::{Instant, Stamp};

pub(crate) use self::ancestry::Ancestry;
pub(crate) use self::arms::{ArmEnd, ArmKey, ArmMode};
pub(crate) use self::cancel::Cause;
pub(in crate::kernel) use self::current::{
    current, enter_tree, is_thin, with_process, with_promoted_tree, with_running, with_tree,
};
pub(crate) use self::deferred::DeferredAction;
pub(crate) use self::describe::PartialSnapshot;
pub(in crate::kernel) use self::flags::Flags;
pub(crate) use self::interrupt::Interruption;
pub(crate) use self::launches::{ChildLaunch, Parent, ProcessLink};
pub(crate) use self::observer::{Activity, End, Event, Observer, Role, Severity, When, Witness};
pub(in crate::kernel) use self::open::is_spared;
pub(in crate::kernel) use self::opening::Opening;
pub use self::opening::{Interruptible, Shield, Timeout};
use self::options::Origin;
pub(crate) use self::options::TreeOptions;
pub(crate) use self::process::{ProcessNode, SideEntry};
pub(crate) use self::scope::{ScopeKind, ScopeNode};
pub(crate) use self::subtree::{Subtree, SubtreeGuard, SubtreeList};
pub(crate) use self::suspend::{Next, OnCede, Suspension};

/// For how many keys `State::repolled` keeps room after a burst.
const REPOLLED_KEPT: usize = 64;

/// A tree's [`State`], and the parts of the tree that may be used without borrowing it.
pub(in crate::kernel) struct Tree {
    pub(crate) state: RefCell<State>,
    pub(crate) handle: Arc<TreeHandle>,
    /// The observers in `state` that are called around each poll, when it cannot be borrowed.
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    /// Present if the clock is virtual or stall detection is on.
    pub(crate) idle: Option<Arc<IdleTracker>>,
    /// The process that is being polled.
    pub(crate) running: Cell<ProcessKey>,
    history: History,
    /// How many processes have a [`Parent`](launches::Parent).
    pub(crate) parents: Cell<usize>,
    /// How many of the program's signals the tree has acted on.
    pub(crate) os_signals_seen: Cell<u32>,
    /// How many time slices it has used up on the real clock. The count wraps.
    pub(crate) time_slices: Cell<u32>,
    /// The trace of the failure that is on its way out of a frame.
    pub(crate) trace: Cell<Option<PartialTrace>>,
}

pub(in crate::kernel) struct State {
    pub(crate) scopes: EagerArena<ScopeKey, ScopeNode>,
    pub(crate) processes: EagerArena<ProcessKey, ProcessNode>,
    /// Per-process data that most processes never need, kept apart so that `ProcessNode` stays
    /// small.
    pub(crate) side_table: SideTable<SideEntry>,
    /// The child scope of each `WAITING` process.
    children: SideTable<ScopeKey>,
    /// The number by which the coordinator of each `BARE` item knows it.
    arm_keys: SideTable<ArmKey>,
    /// The awaited routines of each process with `HAS_CALLS`, innermost first.
    calls: SideTable<Vec<poll_flags::Call>>,
    /// The thin scopes of each process with `HAS_THIN`, and some empty sets that are kept for reuse.
    thin: SideTable<Option<Box<ThinScopes>>>,
    #[allow(clippy::vec_box, reason = "they are large, and must not be copied")]
    spare_thin: Vec<Box<ThinScopes>>,
    /// The frames of flows that are out of their slots, by the depth at which they are polled.
    thin_emitters: Vec<ThinEmitter>,
    /// The processes that promotion has queued in this tick, only so that their futures get new wakers.
    repolled: Vec<ProcessKey>,
    pub(crate) queue: Queue,
    /// Whether items and flows may take their turns out of the queue's order (rule 4).
    may_run_ahead: bool,
    /// The bare item that its coordinator is polling in place, until that item ends.
    starting_item: Option<ProcessKey>,
    pub(crate) deferred: Vec<DeferredAction>,
    pub(crate) clock: Clock,
    /// The time, as it was first needed in the current tick.
    pub(crate) now: Stamp,
    pub(crate) tally: Tally,
    /// On a virtual clock, whether a process outside any daemon has taken a step in this tick.
    pub(crate) has_progressed: bool,
    pub(crate) timers: Timers,
    /// Waker states that no future holds, kept for reuse.
    pub(crate) wakers: Vec<Arc<WakerState>>,
    pub(crate) root: ScopeKey,
    /// How the root converged, once it has.
    pub(crate) outcome: Option<Outcome>,
    /// Where the tree stands in another.
    origin: Option<Origin>,
    /// When a timeout in that other tree will cancel this one.
    pub(crate) outer_deadline: Option<Instant>,
    observers: Vec<Arc<dyn Observer>>,
    interruption: Option<Arc<Interruption>>,
    /// Tells this tree's ids from every other's.
    serial: u64,
    /// How many polls in a row have ended with the process still ready (rule 6). Any other poll
    /// resets this to `None`, and the driver adds the polls of each tick.
    pub(crate) cedes: Option<u64>,
    /// Whether the executor's cooperative budget has run out.
    pub(crate) budget_spent: bool,
    /// How many ticks have found a process ready.
    pub(crate) steps: u64,
}

/// Returns a number that no other run of a tree has.
fn next_serial() -> u64 {
    /// Each thread takes this many numbers at a time, so that cores rarely share the counter.
    const BLOCK: u64 = 1024;
    static BLOCKS: AtomicU64 = AtomicU64::new(0);
    thread_local! {
        static NEXT: Cell<u64> = const { Cell::new(0) };
    }
    let serial = match NEXT.get() {
        next if next.is_multiple_of(BLOCK) => BLOCKS.fetch_add(BLOCK, Ordering::Relaxed),
        next => next,
    };
    NEXT.set(serial + 1);
    serial
}

impl Tree {
    /// Makes a tree that has no root yet.
    pub(crate) fn new(handle: Arc<TreeHandle>, options: &mut TreeOptions) -> Self {
        let state = State {
            scopes: EagerArena::with_capacity(4),
            processes: EagerArena::with_capacity(8),
            side_table: SideTable::default(),
            children: SideTable::default(),
            arm_keys: SideTable::default(),
            calls: SideTable::default(),
            thin: SideTable::default(),
            spare_thin: Vec::new(),
            thin_emitters: Vec::new(),
            repolled: Vec::new(),
            now: Stamp::default(),
            tally: Tally::default(),
            has_progressed: false,
            queue: Queue::new(options.seed, options.is_scripted),
            may_run_ahead: thin::is_allowed()
                && ThinScopes::may_wait_on(&options.clock, options.idle.is_some())
                && !options.is_reordered(),
            starting_item: None,
            deferred: Vec::new(),
            timers: Timers::default(),
            clock: options.clock.clone(),
            wakers: Vec::new(),
            root: ScopeKey::null(),
            outcome: None,
            origin: None,
            outer_deadline: None,
            observers: Vec::new(),
            interruption: options.interruption.take(),
            serial: 0,
            cedes: None,
            budget_spent: false,
            steps: 0,
        };
        Self {
            state: RefCell::new(state),
            handle,
            observers: Vec::new(),
            idle: options.idle.take(),
            history: History::new(),
            parents: Cell::new(0),
            os_signals_seen: Cell::new(0),
            time_slices: Cell::new(0),
            trace: Cell::new(None),
            running: Cell::new(ProcessKey::null()),
        }
    }

    /// Readies a reusable tree that has ended for a new root. Keys have versions, so the keys that are
    /// left in its queue name nothing.
    pub(crate) fn restart(&mut self, handle: Arc<TreeHandle>) {
        self.handle = handle;
        self.time_slices.set(0);
    }

    /// Returns the root's entry, which is not yet queued. With no task, that is on the stack.
    pub(crate) fn open_root(
        &mut self,
        mut entry: Option<Task>,
        options: &mut TreeOptions,
    ) -> ProcessKey {
        let state = self.state.get_mut();
        state.observers = mem::take(&mut options.observers);
        let around_polls = state.observers.iter().filter(|it| !it.is_journal());
        self.observers.extend(around_polls.cloned());
        (state.origin, state.outer_deadline) = (options.origin.take(), options.deadline);
        state.serial = next_serial();
        let (grace, scheduler) = (options.grace, options.scheduler.get_mut().take());
        if let Some(entry) = &mut entry {
            entry.start_with(mem::take(&mut options.bindings));
        }
        let entry = state.open_root(entry, Policy { grace, scheduler });
        if options.is_spawned {
            state.processes[entry].flags |= Flags::UNSTARTED;
        }
        entry
    }

    /// Drops what a tree that has ended was started with, which closes its spans.
    pub(crate) fn drop_options(&mut self) {
        let state = self.state.get_mut();
        self.observers.clear();
        state.observers.clear();
        state.origin = None;
    }

    /// Makes the tree check its clock.
    pub(crate) fn waker(&self) -> Waker {
        self.handle.clone().into()
    }

    /// Changes the state, and then runs the deferred actions that the change queued.
    #[inline(always)]
    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.borrow_mut();
        let result = change(&mut state);
        if !state.deferred.is_empty() {
            drop(state);
            self.run_deferred();
        }
        result
    }
}

impl State {
    pub(crate) fn scope_id(&self, key: ScopeKey) -> ScopeId {
        ScopeId::new(self.serial, key)
    }

    pub(crate) fn process_id(&self, key: ProcessKey) -> ProcessId {
        ProcessId::new(self.serial, key)
    }

    /// Returns the time, to within the current tick. The clock is read at most once in each.
    #[inline(always)]
    pub(crate) fn stamp(&mut self) -> Stamp {
        self.now.or_read(|| self.clock.now())
    }

    /// Gives back the memory that a burst took.
    pub(crate) fn trim(&mut self) {
        self.queue.trim();
        // All the rest grow with the number of processes.
        if !self.processes.has_been_large() {
            return;
        }
        self.repolled.shrink_to(REPOLLED_KEPT);
        self.scopes.trim();
        self.processes.trim();
        self.side_table.trim(&self.processes);
        self.children.trim(&self.processes);
        self.arm_keys.trim(&self.processes);
        self.calls.trim(&self.processes);
        self.thin.trim(&self.processes);
    }
}

/// Leaks any frames that are left, which happens only after a panic in the runtime. Frames borrow
/// from their callers, so dropping them in an arbitrary order would be unsound.
impl Drop for State {
    fn drop(&mut self) {
        if !self.processes.is_empty() {
            mem::forget(mem::take(&mut self.processes));
            mem::forget(mem::take(&mut self.scopes));
            mem::forget(mem::take(&mut self.thin_emitters));
        }
    }
}
