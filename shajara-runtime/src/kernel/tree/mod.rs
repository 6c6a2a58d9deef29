//! The scope tree: its state, and every change to it.
//!
//! Scopes and processes live in slot maps, and name each other by key. A scope lists its
//! processes. A child scope hangs from a process: from its caller, or else from a member with no
//! frame, as an arm or a daemon's group does.
//!
//! Two invariants hold throughout. No user code runs while the state is borrowed: what would run
//! some is left as a [`Chore`]. And nothing recurses over the tree (rule 28).

mod arms;
mod cancel;
mod chores;
mod context;
mod converge;
mod fail;
mod here;
mod lineage;
mod open;
mod process;
mod scope;
mod sketch;
mod snapshot;
#[cfg(feature = "tracing")]
mod spans;
mod suspend;
mod watch;

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering};

use slotmap::Key;

pub(crate) use self::arms::{ArmEnd, ArmKey, Contest};
pub(crate) use self::chores::Chore;
pub(crate) use self::context::Bindings;
pub use self::context::{ContextKey, bind, lookup, unbind};
pub(crate) use self::fail::{Unreceived, fail_running, note_failed_cleanup};
pub use self::here::{Here, ProcessId, ScopeId, here};
pub(crate) use self::lineage::Lineage;
pub(crate) use self::open::{Handling, Opening, Roots, Timeout};
pub(crate) use self::process::{Flags, Notes, Process};
pub(crate) use self::scope::{Guard, Scope, Shape};
pub(crate) use self::sketch::Sketch;
pub use self::sketch::snapshot;
pub use self::snapshot::{ProcessSnapshot, ScopeSnapshot, Snapshot};
#[cfg(feature = "tracing")]
pub(crate) use self::spans::{Place, is_traced, keeps_current_span};
pub(crate) use self::suspend::{Next, Suspension};
pub(crate) use self::watch::{Interruption, Watch, watch_cleanup};
use crate::ScopeError;
use crate::host::Census;
pub(crate) use crate::raw::{ProcessKey, ScopeKey};
use crate::raw::{Spares, with_tree};
use crate::schedule::{Bell, Inbox, Queue};
use crate::slab::{SideTable, Slab};
use crate::sync::Arc;
use crate::time::{Clock, Timers};

pub(crate) struct Tree {
    pub(crate) state: RefCell<State>,
    pub(crate) inbox: Arc<Inbox>,
    /// Is kept if the clock is virtual or stalls are looked for.
    pub(crate) census: Option<Arc<Census>>,
    /// The process whose turn it is.
    pub(crate) running: Cell<ProcessKey>,
    pub(crate) spares: Spares,
    /// A count of the inbox that a handle has given back, for the next to take with no atomic
    /// operation.
    pub(crate) spare_inbox: Cell<Option<Arc<Inbox>>>,
}

pub(crate) struct State {
    pub(crate) scopes: Slab<ScopeKey, Scope>,
    pub(crate) processes: Slab<ProcessKey, Process>,
    /// What only some processes need, apart so that the others stay small.
    pub(crate) notes: SideTable<Notes>,
    /// The child scope of each `WAITING` process.
    children: SideTable<ScopeKey>,
    pub(crate) queue: Queue,
    pub(crate) chores: Vec<Chore>,
    pub(crate) clock: Clock,
    pub(crate) timers: Timers,
    /// Bells that nobody holds.
    pub(crate) bells: Vec<Arc<Bell>>,
    pub(crate) root: ScopeKey,
    /// How the root converged, once it has.
    pub(crate) outcome: Option<Result<(), ScopeError>>,
    /// Under `parallel!`, the scope of the caller.
    pub(crate) above: Option<Arc<Lineage>>,
    pub(crate) watch: Watch,
    /// Tells this tree's ids from every other's.
    pub(crate) serial: u64,
    /// How many turns in a row have ended with the process still ready (rule 6). Any other turn
    /// clears it, and the driver adds up those between two of its looks.
    pub(crate) cedes: Option<u64>,
    /// How many `blocking!` calls are being waited for.
    pub(crate) threads: usize,
    /// Whether the host's cooperative budget has run out.
    pub(crate) host_spent: bool,
}

impl Tree {
    pub(crate) fn new(
        clock: Clock,
        seed: Option<u64>,
        watch: Watch,
        census: Option<Arc<Census>>,
    ) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        let state = State {
            scopes: Slab::with_capacity(3),
            processes: Slab::with_capacity(7),
            notes: SideTable::default(),
            children: SideTable::default(),
            queue: Queue::new(seed),
            chores: Vec::new(),
            timers: Timers::new(),
            clock,
            bells: Vec::new(),
            root: ScopeKey::null(),
            outcome: None,
            above: None,
            watch,
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            cedes: None,
            threads: 0,
            host_spent: false,
        };
        Self {
            state: RefCell::new(state),
            inbox: Arc::default(),
            census,
            spares: Spares::default(),
            spare_inbox: Cell::new(None),
            running: Cell::new(ProcessKey::null()),
        }
    }

    /// Changes the state, and then does the chores that the change left.
    #[inline(always)]
    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.borrow_mut();
        let result = change(&mut state);
        if !state.chores.is_empty() {
            drop(state);
            self.do_chores();
        }
        result
    }
}

impl State {
    /// Gives back the memory that a burst took.
    pub(crate) fn trim(&mut self) {
        self.queue.trim();
        self.scopes.trim();
        self.processes.trim();
        self.notes.trim(&self.processes);
        self.children.trim(&self.processes);
    }
}

/// Frames borrow from their callers, so those that are left over cannot be dropped in any order.
/// Only a panic of the runtime leaves some.
impl Drop for State {
    fn drop(&mut self) {
        if !self.processes.is_empty() {
            std::mem::forget(std::mem::take(&mut self.processes));
            std::mem::forget(std::mem::take(&mut self.scopes));
        }
    }
}

/// The tree of the running process. Only a primitive may call this.
#[inline(always)]
pub(crate) fn current<R>(look: impl FnOnce(&Tree) -> R) -> R {
    with_tree(
        #[inline(always)]
        |tree| look(tree.expect("a primitive runs inside a routine")),
    )
}

/// Changes the state on behalf of the running process.
#[inline(always)]
pub(crate) fn with_running<R>(change: impl FnOnce(&mut State, ProcessKey) -> R) -> R {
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
