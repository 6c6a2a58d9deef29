//! What the threads of one `run` share: chiefly the launches that began in it.

use std::cell::{Cell, RefCell};
use std::sync::{LazyLock, OnceLock};

use slotmap::{DefaultKey, SlotMap};

use super::test_state::TestState;
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::SeqCst, Weak, thread};
use crate::host::executors::RuntimeHandle;
use crate::host::executors::pools::Pools;
use crate::host::lifecycle::current;
use crate::host::lifecycle::owner::{OwnedLaunch, RootOwner};
use crate::kernel::TreeHandle;
use crate::shared::{Clock, IdleTracker};

/// The runs that are under way, for a program that exits in the middle of one.
static RUNS: LazyLock<Mutex<SlotMap<DefaultKey, Arc<RunState>>>> = LazyLock::new(Mutex::default);

thread_local! {
    static CURRENT: RefCell<Option<Arc<RunState>>> = const { RefCell::new(None) };
    /// Whether the thread is working for a tree. This has no destructor, so it can still be read
    /// while the program exits.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct RunState {
    /// The handle is made first, so that the tree can be cancelled before it exists.
    pub(crate) root: Arc<TreeHandle>,
    /// The thread that the run blocks.
    thread: thread::ThreadId,
    pub(crate) launches: RootOwner,
    pub(crate) clock: Clock,
    pub(crate) idle: Option<Arc<IdleTracker>>,
    /// The test that the run is, or is a part of.
    pub(crate) test: Option<Arc<TestState>>,
    /// The launch whose `blocking!` closure has called the run.
    pub(super) outer: Option<Weak<dyn OwnedLaunch>>,
    /// The tokio runtime that the run drives.
    runtime: OnceLock<RuntimeHandle>,
    stage: Mutex<RunStage>,
    has_used_own_runtime: AtomicBool,
    /// Says what the run has used that its virtual clock cannot serve. The run then fails with this.
    pub(crate) refusal: OnceLock<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RunStage {
    /// Its tree has not converged.
    Running,
    /// It is waiting for its launches, and its runtime still runs.
    Ending,
    /// Its runtime is shutting down, or has.
    Stopped,
}

impl RunState {
    pub(crate) fn new(
        clock: Clock,
        idle: Option<Arc<IdleTracker>>,
        test: Option<Arc<TestState>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            root: Arc::default(),
            thread: thread::current().id(),
            launches: if clock.is_virtual() {
                RootOwner::unsharded()
            } else {
                RootOwner::new()
            },
            clock,
            idle,
            test,
            outer: current::launch().as_ref().map(Arc::downgrade),
            runtime: OnceLock::new(),
            stage: Mutex::new(RunStage::Running),
            has_used_own_runtime: AtomicBool::new(false),
            refusal: OnceLock::new(),
        })
    }

    /// Returns the state of the run that this thread is working for.
    #[inline]
    pub(crate) fn current() -> Option<Arc<Self>> {
        if !INSIDE.get() {
            return None;
        }
        CURRENT.try_with(|current| current.borrow().clone()).ok()?
    }

    /// Like `current`, but touches no reference count if the run is on the real clock.
    #[inline]
    pub(crate) fn current_if_virtual() -> Option<Arc<Self>> {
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

    /// Returns the test that this thread is working for.
    pub(crate) fn current_test() -> Option<Arc<TestState>> {
        Self::current()?.test.clone()
    }

    pub(super) fn is_this_thread(&self) -> bool {
        self.thread == thread::current().id()
    }

    pub(crate) fn drives_current_runtime(&self) -> bool {
        RuntimeHandle::current().is_some_and(|runtime| self.is_driving(&runtime))
    }

    /// Returns the runs that are under way.
    pub(crate) fn all() -> Vec<Arc<Self>> {
        RUNS.lock().values().cloned().collect()
    }

    /// Counts the run as under way until the guard is dropped.
    pub(crate) fn list(self: &Arc<Self>) -> ListedRun {
        ListedRun(RUNS.lock().insert(self.clone()))
    }

    #[cfg(all(feature = "tokio", not(shajara_shuttle)))]
    pub(crate) fn set_runtime(&self, runtime: RuntimeHandle) {
        self.runtime.get_or_init(|| runtime);
    }

    pub(crate) fn stage(&self) -> RunStage {
        *self.stage.lock()
    }

    pub(crate) fn set_stage(&self, stage: RunStage) {
        *self.stage.lock() = stage;
    }

    pub(super) fn is_driving(&self, runtime: &RuntimeHandle) -> bool {
        self.runtime.get() == Some(runtime)
    }

    pub(super) fn note_use_of_own_runtime(&self) {
        self.has_used_own_runtime.store(true, SeqCst);
    }

    pub(crate) fn has_used_own_runtime(&self) -> bool {
        self.has_used_own_runtime.load(SeqCst)
    }
}

pub(crate) struct ListedRun(DefaultKey);

impl Drop for ListedRun {
    fn drop(&mut self) {
        let run = RUNS.lock().remove(self.0);
        drop(run);
    }
}

/// A guard that marks the thread as working for a tree. Launches that begin on it meanwhile
/// belong to the given run. The fields are the previous values of `INSIDE` and `CURRENT`.
pub(crate) struct Inside(bool, Option<Arc<RunState>>);

impl Inside {
    pub(crate) fn enter(run: Option<Arc<RunState>>) -> Self {
        let outer = CURRENT.try_with(|current| current.replace(run));
        Self(INSIDE.replace(true), outer.ok().flatten())
    }

    /// Marks a thread until it ends, so that an `exit` on it waits for no cleanup, which may be waiting for
    /// this thread. A guard in a thread-local would not do, since `exit` drops those before it runs its hooks.
    #[cfg(all(feature = "tokio", not(shajara_shuttle)))]
    pub(crate) fn enter_for_good(run: Option<Arc<RunState>>) {
        CURRENT.set(run);
        INSIDE.set(true);
    }

    /// Whether the thread is working for a tree already, and for exactly this run.
    pub(crate) fn is_of(run: Option<&Arc<RunState>>) -> bool {
        let is_same = |current: &RefCell<Option<_>>| {
            current.borrow().as_ref().map(Arc::as_ptr) == run.map(Arc::as_ptr)
        };
        INSIDE.get() && CURRENT.try_with(is_same).unwrap_or(false)
    }

    pub(crate) fn is_entered() -> bool {
        INSIDE.get()
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        INSIDE.set(self.0);
        let _ = CURRENT.try_with(|current| current.replace(self.1.take()));
    }
}

/// Reads the pools of the test that this thread is working for, or else those of the program.
pub(crate) fn with_pools<R>(read: impl FnOnce(&Pools) -> R) -> R {
    static OF_PROGRAM: Pools = Pools::new();
    read(
        RunState::current_test()
            .as_ref()
            .map_or(&OF_PROGRAM, |test| &test.pools),
    )
}
