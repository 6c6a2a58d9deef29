//! The queues between a process and its trees on other threads, and the tasks that poll those trees.
//!
//! A few *starters*, at most one for each thread, take new roots off the queue and poll each once. Most
//! small items end there, and the starter then leaves the end and takes the next root under one lock. A
//! tree that suspends gets a task of its own, so it can move to any thread.
//!
//! The process is woken only as often as it asks. No user code runs under the lock.

mod snapshot;

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::sync::OnceLock;
use std::task::{Context, Poll, Waker};
use std::{io, mem};

use slotmap::DefaultKey;

use crate::base::label::Label;
use crate::base::sharded::core_count;
use crate::base::sync::{Arc, Mutex, MutexGuard};
use crate::host::executors::RuntimeHandle;
use crate::host::executors::pools::Pools;
use crate::host::lifecycle::platform::ambient::Ambient;
use crate::host::lifecycle::platform::background;
use crate::host::lifecycle::platform::run_state::with_pools;
use crate::host::lifecycle::recording;
use crate::host::lifecycle::task::Purpose;
use crate::kernel::{
    ArmMode, RootEnd, SentRoot, SentTree, TreeHandle, TreeOptions, Waiter, running,
};
use crate::observe::{Subscriber, default_observers};
use crate::ops::SourceKind;
use crate::shared::Tracked;
use crate::sys::{Cores, executor};

/// How many roots of an iterator may wait to be started, for each core. The process takes no more items
/// until half of them have started, so a long source is not read into memory ahead of its work.
const BACKLOG: usize = 512;
/// How many roots a starter polls before it lets other tasks run, unless more trees than that are open.
const STARTS_IN_A_ROW: usize = 32;

pub(super) struct Batch {
    state: Mutex<BatchState>,
    /// Whether the items come from an iterator, so that they are queued ahead, and may be withdrawn.
    /// Any other item is taken only for a starter that is free, and starts even if it is cancelled.
    pub(super) is_chunked: bool,
    process: (Waiter, Arc<TreeHandle>),
    /// Cancelling this cancels every tree.
    parent: Arc<TreeHandle>,
    options: TreeOptions,
    mode: ArmMode,
    ambient: Ambient,
    /// It is looked for at the first root, so that no thread starts for an empty source.
    executor: (OnceLock<BatchExecutor>, fn() -> io::Result<BatchExecutor>),
}

/// Its alignment keeps it apart from what the threads only read.
#[derive(Default)]
#[repr(align(64))]
struct BatchState {
    unstarted: VecDeque<SentRoot>,
    /// The number and the label of each root that a starter has taken, until that takes another.
    starting: Vec<(usize, Label)>,
    /// The trees that have not ended, by their numbers, each with its key under `parent`.
    trees: BTreeMap<usize, (SentTree, DefaultKey)>,
    ends: VecDeque<RootEnd>,
    starters: usize,
    /// At what length of `ends` the process is woken.
    wake_at: usize,
    /// Whether the process is to be woken when there is room for more roots.
    wants_room: bool,
    /// Whether the process is woken once the lock has been released.
    must_wake: bool,
    is_forced: bool,
}

/// Where the trees of a batch are polled.
pub(super) enum BatchExecutor {
    Cores(Arc<Cores>),
    /// The workers of the ambient tokio runtime, and their number.
    Workers(usize),
}

impl BatchExecutor {
    pub(super) fn cores() -> io::Result<Self> {
        with_pools(Pools::cores).map(Self::Cores)
    }

    pub(super) fn workers() -> io::Result<Self> {
        match RuntimeHandle::current().and_then(|runtime| runtime.workers()) {
            Some(count) => Ok(Self::Workers(count)),
            None => Self::cores(),
        }
    }

    fn threads(&self) -> usize {
        match *self {
            Self::Cores(_) => core_count(),
            Self::Workers(count) => count,
        }
    }
}

impl BatchState {
    fn push_end(&mut self, end: RootEnd) {
        self.must_wake |= end.has_failed() || self.ends.len() + 1 == self.wake_at;
        self.ends.push_back(end);
    }
}

/// The side of the process.
impl Batch {
    pub(super) fn new(
        mode: ArmMode,
        source: SourceKind,
        options: TreeOptions,
        parent: Arc<TreeHandle>,
        executor: fn() -> io::Result<BatchExecutor>,
    ) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            is_chunked: source == SourceKind::Iterator,
            process: (running::waiter(), running::tree()),
            parent,
            options,
            mode,
            ambient: Ambient::current(),
            executor: (OnceLock::new(), executor),
        })
    }

    /// Queues a root. If this fails for want of a thread, the root must be withdrawn.
    pub(super) fn push(self: &Arc<Self>, root: SentRoot) -> io::Result<()> {
        let found = match self.executor.0.get() {
            Some(executor) => Ok(executor),
            None => self.executor.1().map(|it| self.executor.0.get_or_init(|| it)),
        };
        let mut state = self.state.lock();
        state.unstarted.push_back(root);
        if state.starters < found?.threads() {
            state.starters += 1;
            drop(state);
            self.spawn(BatchTask::Starter);
        }
        Ok(())
    }

    /// Returns how many more roots may be queued. If none, the process is woken when some may.
    pub(super) fn room(&self) -> usize {
        let mut state = self.state.lock();
        let room = self.room_in(&state);
        state.wants_room = room == 0;
        room
    }

    fn room_in(&self, state: &BatchState) -> usize {
        if self.is_chunked {
            return (BACKLOG * core_count()).saturating_sub(state.unstarted.len());
        }
        let threads = self.executor.0.get().map_or(1, BatchExecutor::threads);
        threads.saturating_sub(state.unstarted.len() + state.starting.len())
    }

    /// Takes back a root that no thread has started.
    pub(super) fn withdraw(&self) -> Option<SentRoot> {
        self.state.lock().unstarted.pop_front()
    }

    /// Adds the end of a root that has been withdrawn.
    pub(super) fn end(&self, end: RootEnd) {
        let mut state = self.state.lock();
        state.push_end(end);
        self.unlock(state);
    }

    /// Swaps the ends so far for the empty `into`.
    pub(super) fn take_ends(&self, into: &mut VecDeque<RootEnd>) {
        into.shrink_to(BACKLOG * core_count());
        let mut state = self.state.lock();
        mem::swap(&mut state.ends, into);
        state.wake_at = 0;
    }

    /// Has the process woken once there are `count` ends to take. A failure always wakes it.
    pub(super) fn wake_at(&self, count: usize) {
        let mut state = self.state.lock();
        state.wake_at = count;
        state.must_wake = state.ends.len() >= count;
        self.unlock(state);
    }

    /// Drops every process of the trees by force.
    pub(super) fn force(&self) {
        let mut state = self.state.lock();
        state.is_forced = true;
        let trees = Vec::from_iter(state.trees.values().map(|(tree, _)| tree.clone()));
        drop(state);
        trees.iter().for_each(|tree| tree.handle().force_root());
    }

    /// Releases the lock, and wakes the process if there is now reason to.
    fn unlock(&self, mut state: MutexGuard<'_, BatchState>) {
        let enough = if self.is_chunked {
            BACKLOG * core_count() / 2
        } else {
            1
        };
        let has_room = state.wants_room && self.room_in(&state) >= enough;
        state.wants_room &= !has_room;
        let must_wake = mem::take(&mut state.must_wake) || has_room;
        drop(state);
        if must_wake {
            let (process, tree) = &self.process;
            process.clone().wake(tree);
        }
    }
}

enum BatchTask {
    Starter,
    /// Drives a tree that has suspended.
    Tree(SentTree),
}

/// A root that has had its first poll: its number, and its end unless it has a tree.
type Started = (usize, Option<RootEnd>);

/// The side of the other threads.
impl Batch {
    fn spawn(self: &Arc<Self>, task: BatchTask) {
        let (batch, tracked) = (self.clone(), Tracked::new(self.options.idle.as_ref()));
        let poll = move |context: &mut Context<'_>| {
            tracked.poll(context, |context| match &task {
                BatchTask::Starter => batch.start_some(context),
                BatchTask::Tree(tree) => batch.poll_tree(tree, context),
            })
        };
        let ambient = self.ambient.clone();
        match self.executor.0.get().expect("`push` has found it") {
            BatchExecutor::Cores(cores) => cores.spawn(poll_fn(move |context| {
                executor::with_budget(|| ambient.enter(|| poll(context)))
            })),
            BatchExecutor::Workers(_) => background::spawn(ambient, Purpose::Work, poll),
        }
    }

    fn start_some(self: &Arc<Self>, context: &Context<'_>) -> Poll<()> {
        let (mut last, mut spare) = (None, None);
        // Each open tree may have a time slice between two turns of a starter. With a fixed count of starts,
        // the time to start them all would grow with the square of their number.
        let starts = STARTS_IN_A_ROW.max(self.state.lock().trees.len());
        for _ in 0..starts {
            let mut state = self.lock_after(last);
            let next = state.unstarted.pop_front();
            match &next {
                Some(root) => state.starting.push((root.number(), root.label())),
                None => state.starters -= 1,
            }
            self.unlock(state);
            let Some(root) = next else {
                return Poll::Ready(());
            };
            last = Some((root.number(), self.start(root, &mut spare)));
        }
        self.unlock(self.lock_after(last));
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// Takes the lock, and notes what has become of the root that this starter took last.
    fn lock_after(&self, last: Option<Started>) -> MutexGuard<'_, BatchState> {
        let mut state = self.state.lock();
        if let Some((number, end)) = last {
            state.starting.retain(|it| it.0 != number);
            end.into_iter().for_each(|end| state.push_end(end));
        }
        state
    }

    /// Gives a root its first poll. `spare` holds the options of an earlier one, which has ended.
    fn start(
        self: &Arc<Self>,
        root: SentRoot,
        spare: &mut Option<Box<TreeOptions>>,
    ) -> Option<RootEnd> {
        let number = root.number();
        let mut options = match spare.take() {
            Some(used) => self.options.fork_over(used, number),
            None => Box::new(self.options.fork(number)),
        };
        options.is_spawned = !self.is_chunked;
        (options.observers).extend(default_observers(Subscriber::Current));
        recording::place(&mut options, None, Some((number, self.mode)));
        let tree = match root.start(options, &self.parent, |tree| self.register(tree)) {
            Ok((end, used)) => {
                *spare = used;
                return Some(end);
            }
            Err(tree) => tree,
        };
        let mut context = Context::from_waker(Waker::noop());
        if self.poll_tree(&tree, &mut context).is_pending() {
            self.spawn(BatchTask::Tree(tree));
        }
        None
    }

    /// Lets cancellations and snapshots reach a new tree.
    fn register(&self, tree: &SentTree) {
        let key = self.parent.expose(tree.handle());
        let mut state = self.state.lock();
        state.trees.insert(tree.number(), (tree.clone(), key));
        if state.is_forced {
            tree.handle().force_root();
        }
    }

    fn poll_tree(&self, tree: &SentTree, context: &mut Context<'_>) -> Poll<()> {
        tree.poll(context).map(|end| {
            let mut state = self.state.lock();
            let (_, key) = (state.trees.remove(&tree.number())).expect("a tree ends once");
            state.push_end(end);
            self.unlock(state);
            self.parent.unexpose(key);
        })
    }
}
