//! What the threads of one `run` share: chiefly the launches that began in it.

use std::cell::{Cell, RefCell};
use std::sync::{LazyLock, OnceLock};

use slotmap::{DefaultKey, SlotMap};

use super::runtimes::RuntimeHandle;
use super::test_state::TestState;
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::SeqCst, Weak, thread};
use crate::host::current;
use crate::host::launched::Launched;
use crate::host::owner::Owner;
use crate::host::supervisor::Supervisor;
use crate::kernel::{Clock, IdleTracker, TreeHandle};

/// The runs that are under way, for a program that exits in the middle of one.
static RUNS: LazyLock<Mutex<SlotMap<DefaultKey, Arc<RunState>>>> = LazyLock::new(Mutex::default);

thread_local! {
    static CURRENT: RefCell<Option<Arc<RunState>>> = const { RefCell::new(None) };
    /// Whether the thread is working for a tree. This has no destructor, so it can still be read
    /// while the program exits.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct RunState {
    /// The handle is made first, so that the tree can be cancelled before it exists.
    pub(super) root: Arc<TreeHandle>,
    /// The thread that the run blocks.
    thread: thread::ThreadId,
    pub(super) launches: Owner,
    pub(super) clock: Clock,
    pub(super) idle: Option<Arc<IdleTracker>>,
    /// The test that the run is, or is a part of.
    pub(super) test: Option<Arc<TestState>>,
    /// The launch whose `blocking!` closure has called the run.
    pub(super) outer: Weak<Launched>,
    /// The tokio runtime that the run drives.
    runtime: OnceLock<RuntimeHandle>,
    stage: Mutex<RunStage>,
    has_used_own_runtime: AtomicBool,
    /// Says what the run has used that its virtual clock cannot serve. The run then fails with this.
    pub(super) refusal: OnceLock<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RunStage {
    /// Its tree has not converged.
    Running,
    /// It is waiting for its launches, and its runtime still runs.
    Ending,
    /// Its runtime is shutting down, or has.
    Stopped,
}

impl RunState {
    pub(super) fn new(supervisor: &Supervisor, test: Option<Arc<TestState>>) -> Arc<Self> {
        Arc::new(Self {
            root: Arc::default(),
            thread: thread::current().id(),
            launches: Owner::new(),
            clock: supervisor.clock.clone(),
            idle: supervisor.tracker.clone(),
            test,
            outer: current::launch()
                .as_ref()
                .map_or_else(Weak::new, Arc::downgrade),
            runtime: OnceLock::new(),
            stage: Mutex::new(RunStage::Running),
            has_used_own_runtime: AtomicBool::new(false),
            refusal: OnceLock::new(),
        })
    }

    /// Returns the state of the run that this thread is working for.
    #[inline]
    pub(super) fn current() -> Option<Arc<Self>> {
        let current = || CURRENT.try_with(|current| current.borrow().clone()).ok();
        INSIDE.get().then(current)??
    }

    /// Like `current`, but touches no reference count if the run is on the real clock.
    #[inline]
    pub(super) fn current_if_virtual() -> Option<Arc<Self>> {
        if !INSIDE.get() {
            return None;
        }
        let if_virtual = |run: &RefCell<Option<Arc<Self>>>| {
            run.borrow()
                .as_ref()
                .filter(|run| run.clock.is_virtual())
                .cloned()
        };
        CURRENT.try_with(if_virtual).ok()?
    }

    pub(super) fn is_this_thread(&self) -> bool {
        self.thread == thread::current().id()
    }

    pub(super) fn drives_current_runtime(&self) -> bool {
        RuntimeHandle::current().is_some_and(|runtime| self.is_driving(&runtime))
    }

    /// Returns the runs that are under way.
    pub(super) fn all() -> Vec<Arc<Self>> {
        RUNS.lock().values().cloned().collect()
    }

    /// Counts the run as under way until the guard is dropped.
    pub(super) fn list(self: &Arc<Self>) -> Listed {
        Listed(RUNS.lock().insert(self.clone()))
    }

    #[cfg(all(feature = "tokio", not(shajara_shuttle)))]
    pub(super) fn set_runtime(&self, runtime: RuntimeHandle) {
        self.runtime.get_or_init(|| runtime);
    }

    pub(super) fn stage(&self) -> RunStage {
        *self.stage.lock()
    }

    pub(super) fn set_stage(&self, stage: RunStage) {
        *self.stage.lock() = stage;
    }

    pub(super) fn is_driving(&self, runtime: &RuntimeHandle) -> bool {
        self.runtime.get() == Some(runtime)
    }

    pub(super) fn note_use_of_own_runtime(&self) {
        self.has_used_own_runtime.store(true, SeqCst);
    }

    pub(super) fn has_used_own_runtime(&self) -> bool {
        self.has_used_own_runtime.load(SeqCst)
    }
}

pub(super) struct Listed(DefaultKey);

impl Drop for Listed {
    fn drop(&mut self) {
        let run = RUNS.lock().remove(self.0);
        drop(run);
    }
}

/// A guard that marks the thread as working for a tree. Launches that begin on it meanwhile
/// belong to the given run. The fields are the previous values of `INSIDE` and `CURRENT`.
pub(super) struct Inside(bool, Option<Arc<RunState>>);

impl Inside {
    pub(super) fn enter(run: Option<Arc<RunState>>) -> Self {
        let outer = CURRENT.try_with(|current| current.replace(run));
        Self(INSIDE.replace(true), outer.ok().flatten())
    }

    /// Marks a thread until it ends. A guard in a thread-local would not do, since `exit` drops those
    /// before it runs its hooks.
    #[cfg(all(feature = "tokio", not(shajara_shuttle)))]
    pub(super) fn enter_for_good(run: Option<Arc<RunState>>) {
        CURRENT.set(run);
        INSIDE.set(true);
    }

    /// Whether the thread is working for a tree already, and for exactly this run.
    pub(super) fn is_of(run: Option<&Arc<RunState>>) -> bool {
        let is_same = |current: &RefCell<Option<_>>| {
            current.borrow().as_ref().map(Arc::as_ptr) == run.map(Arc::as_ptr)
        };
        INSIDE.get() && CURRENT.try_with(is_same).unwrap_or(false)
    }

    pub(super) fn is_entered() -> bool {
        INSIDE.get()
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        INSIDE.set(self.0);
        let _ = CURRENT.try_with(|current| current.replace(self.1.take()));
    }
}
