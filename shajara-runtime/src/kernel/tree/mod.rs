//! The scope tree: its state, and every change to it.
//!
//! Scopes and processes live in slabs, and name each other by key. A scope lists its processes.
//! Every child scope belongs to one process of its parent: its caller, or else an anchor, which is
//! a member with no frame. Arms and daemon groups have anchors.
//!
//! Two invariants hold throughout. No user code runs while the state is borrowed: anything that
//! would run user code is queued as a [`DeferredAction`]. And nothing recurses over the tree (rule
//! 28).

mod ancestry;
mod arms;
mod cancel;
mod context;
mod converge;
mod deferred;
mod fail;
mod flags;
mod interrupt;
mod keep;
mod observer;
mod open;
mod process;
mod scope;
mod snapshot;
mod subtree;
mod suspend;

use std::cell::{Cell, RefCell};
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use slotmap::Key;

use super::driver::IdleTracker;
use super::raw::{BlockCache, ProcessKey, ScopeKey, Task, with_tree};
use super::schedule::{Policy, Queue, TreeHandle, WakerState};
use super::time::{Clock, Timers};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::slab::{SideTable, Slab};
use crate::base::sync::Arc;
use crate::error::ScopeError;

pub(crate) use self::ancestry::Ancestry;
pub(crate) use self::arms::{ArmEnd, ArmKey, ArmMode};
pub(crate) use self::cancel::Cause;
pub(crate) use self::context::Bindings;
pub(crate) use self::deferred::DeferredAction;
pub(in crate::kernel) use self::flags::Flags;
pub(crate) use self::interrupt::Interruption;
pub(crate) use self::observer::{Activity, End, Event, Observer, Role};
pub(in crate::kernel) use self::open::Opening;
pub(crate) use self::open::{Handling, Timeout};
pub(crate) use self::process::{ProcessNode, SideEntry};
pub(crate) use self::scope::{ScopeKind, ScopeNode};
pub(crate) use self::snapshot::PartialSnapshot;
pub(crate) use self::subtree::{Attachment, RemoteCaller, Subtree};
pub(crate) use self::suspend::{Next, Suspension};

/// How a tree's root converged. The entry's value goes through its `Join`.
pub(crate) type Outcome = Result<(), ScopeError>;

/// What a tree starts with.
pub(crate) struct TreeOptions {
    /// The handle is made first, so that the tree can be cancelled before it exists.
    pub(crate) handle: Arc<TreeHandle>,
    pub(crate) clock: Clock,
    /// With a seed, ready processes are polled in a random order.
    pub(crate) seed: Option<u64>,
    pub(crate) policy: Policy,
    pub(crate) stall_limit: Option<Duration>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    pub(crate) interruption: Option<Arc<Interruption>>,
    /// Whether the tree may take over the memory of an earlier one, and leave its own to a later
    /// one. Only `observers` may differ from the defaults on the real clock.
    pub(crate) is_reusable: bool,
    idle: Option<Arc<IdleTracker>>,
    caller: Option<RemoteCaller>,
}

impl TreeOptions {
    pub(crate) fn new(clock: Clock) -> Self {
        let (handle, seed, policy, stall_limit, observers, interruption, idle, caller) =
            Default::default();
        Self {
            handle,
            clock,
            seed,
            policy,
            stall_limit,
            observers,
            interruption,
            is_reusable: false,
            idle,
            caller,
        }
    }
}

/// A tree's [`State`], and the parts of the tree that may be used without borrowing it.
pub(in crate::kernel) struct Tree {
    pub(crate) state: RefCell<State>,
    pub(crate) handle: Arc<TreeHandle>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    /// Present if the clock is virtual or stall detection is on.
    pub(crate) idle: Option<Arc<IdleTracker>>,
    /// The process that is being polled.
    pub(crate) running: Cell<ProcessKey>,
    pub(crate) block_cache: BlockCache,
    /// A clone of `handle` that a dropped `AbortHandle` gave back. The next `spawn!` takes it,
    /// which saves two atomic operations.
    pub(crate) spare_handle: Cell<Option<Arc<TreeHandle>>>,
}

pub(in crate::kernel) struct State {
    pub(crate) scopes: Slab<ScopeKey, ScopeNode>,
    pub(crate) processes: Slab<ProcessKey, ProcessNode>,
    /// Per-process data that most processes never need, kept apart so that `ProcessNode` stays
    /// small.
    pub(crate) side_table: SideTable<SideEntry>,
    /// The child scope of each `WAITING` process.
    children: SideTable<ScopeKey>,
    pub(crate) queue: Queue,
    pub(crate) deferred: Vec<DeferredAction>,
    pub(crate) clock: Clock,
    pub(crate) timers: Timers,
    /// Waker states that no future holds, kept for reuse.
    pub(crate) wakers: Vec<Arc<WakerState>>,
    pub(crate) root: ScopeKey,
    /// How the root converged, once it has.
    pub(crate) outcome: Option<Outcome>,
    /// Under `parallel!`, the process that waits for this tree.
    caller: Option<RemoteCaller>,
    observers: Vec<Arc<dyn Observer>>,
    interruption: Option<Arc<Interruption>>,
    /// Tells this tree's ids from every other's.
    serial: u64,
    /// How many polls in a row have ended with the process still ready (rule 6). Any other poll
    /// resets this to `None`, and the driver adds the polls of each tick.
    pub(crate) cedes: Option<u64>,
    /// How many `blocking!` calls are being waited for.
    pub(crate) threads: usize,
    /// Whether the executor's cooperative budget has run out.
    pub(crate) budget_spent: bool,
}

/// Returns a number that no other run of a tree has.
fn next_serial() -> u64 {
    static SERIALS: AtomicU64 = AtomicU64::new(1);
    SERIALS.fetch_add(1, Ordering::Relaxed)
}

impl Tree {
    pub(crate) fn new(entry: Task, mut options: TreeOptions) -> Self {
        let bindings = options
            .caller
            .as_mut()
            .map(|caller| mem::take(&mut caller.bindings));
        let tracks_idle = options.clock.is_virtual() || options.stall_limit.is_some();
        let mut state = State {
            scopes: Slab::with_capacity(4),
            processes: Slab::with_capacity(8),
            side_table: SideTable::default(),
            children: SideTable::default(),
            queue: Queue::new(options.seed),
            deferred: Vec::new(),
            timers: Timers::default(),
            clock: options.clock,
            wakers: Vec::new(),
            root: ScopeKey::null(),
            outcome: None,
            caller: options.caller,
            observers: options.observers.clone(),
            interruption: options.interruption,
            serial: next_serial(),
            cedes: None,
            threads: 0,
            budget_spent: false,
        };
        state.open_root(entry, options.policy, bindings.unwrap_or_default());
        Self {
            state: RefCell::new(state),
            handle: options.handle,
            observers: options.observers,
            idle: options.idle.or_else(|| tracks_idle.then(IdleTracker::new)),
            block_cache: BlockCache::default(),
            spare_handle: Cell::new(None),
            running: Cell::new(ProcessKey::null()),
        }
    }

    /// Opens a new root in a reusable tree that has ended. Keys have versions, so the keys that are
    /// left in its queue name nothing.
    pub(crate) fn restart(&mut self, entry: Task, options: TreeOptions) {
        (self.handle, self.observers) = (options.handle, options.observers);
        self.spare_handle.set(None);
        let state = self.state.get_mut();
        state.observers.clone_from(&self.observers);
        state.serial = next_serial();
        state.open_root(entry, options.policy, Bindings::default());
    }

    /// Drops the observers of a tree that has ended, which closes its spans.
    pub(crate) fn drop_observers(&mut self) {
        self.observers.clear();
        self.state.get_mut().observers.clear();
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

    /// Gives back the memory that a burst took.
    pub(crate) fn trim(&mut self) {
        self.queue.trim();
        self.scopes.trim();
        self.processes.trim();
        self.side_table.trim(&self.processes);
        self.children.trim(&self.processes);
    }
}

/// Leaks any frames that are left, which happens only after a panic in the runtime. Frames borrow
/// from their callers, so dropping them in an arbitrary order would be unsound.
impl Drop for State {
    fn drop(&mut self) {
        if !self.processes.is_empty() {
            mem::forget(mem::take(&mut self.processes));
            mem::forget(mem::take(&mut self.scopes));
        }
    }
}

/// Calls `read` with the tree of the running process. Only a primitive may call this.
#[inline(always)]
pub(in crate::kernel) fn current<R>(read: impl FnOnce(&Tree) -> R) -> R {
    with_tree(
        #[inline(always)]
        |tree| read(tree.expect("a primitive runs inside a routine")),
    )
}

/// Changes the state on behalf of the running process.
#[inline(always)]
pub(in crate::kernel) fn with_running<R>(change: impl FnOnce(&mut State, ProcessKey) -> R) -> R {
    current(
        #[inline(always)]
        |tree| {
            tree.update(
                #[inline(always)]
                |state| change(state, tree.running.get()),
            )
        },
    )
}
