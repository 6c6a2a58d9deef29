//! The queues between a process and its trees on other threads, and the tasks that poll those trees.
//!
//! A few *starters*, at most one for each thread, take new trees off the queue and poll each once. Most
//! small items end there. A tree that suspends gets a task of its own, so it can move to any thread.
//! No lock is shared by the threads, and the process is woken only as often as it asks.

use std::future::poll_fn;
use std::io;
use std::sync::OnceLock;
use std::task::{Context, Poll, Waker};

use concurrent_queue::ConcurrentQueue;
use slotmap::DefaultKey;

use crate::base::sharded::core_count;
use crate::base::sync::{Arc, AtomicBool, AtomicU64, Ordering::SeqCst};
use crate::error::Outcome;
use crate::host::executors::RuntimeHandle;
use crate::host::executors::pools::Pools;
use crate::host::lifecycle::platform::ambient::Ambient;
use crate::host::lifecycle::platform::background;
use crate::host::lifecycle::platform::run_state::with_pools;
use crate::host::lifecycle::recording;
use crate::host::lifecycle::task::Purpose;
use crate::kernel::{ArmMode, SharedTree, TreeHandle, TreeOptions, Waiter, running};
use crate::observe::{Subscriber, default_observers};
use crate::ops::SourceKind;
use crate::shared::Tracked;
use crate::sys::{Cores, executor};

/// How many trees of an iterator may wait to be started, for each core. The process takes no more items
/// until half of them have started, so a long source is not read into memory ahead of its work.
const BACKLOG: usize = 512;
/// How many trees a starter polls before it lets other tasks run.
const STARTS_IN_A_ROW: usize = 32;

pub(super) struct Batch {
    /// The trees that no thread has started, each with its key and its number.
    unstarted: ConcurrentQueue<(DefaultKey, usize, Arc<SharedTree>)>,
    ended: ConcurrentQueue<(DefaultKey, Outcome)>,
    /// Whether the items come from an iterator, so that they are queued ahead, and may be withdrawn.
    /// Any other item is taken only for a starter that is free, and starts even if it is cancelled.
    pub(super) is_chunked: bool,
    /// Unless `is_chunked`, how many trees are queued or in their first poll.
    starting: AtomicU64,
    starters: AtomicU64,
    /// How many trees have ended, and at what count the process is woken.
    ends: AtomicU64,
    wake_at: AtomicU64,
    /// Whether the process is to be woken when there is room for another tree.
    wants_room: AtomicBool,
    process: (Waiter, Arc<TreeHandle>),
    options: TreeOptions,
    mode: ArmMode,
    ambient: Ambient,
    /// It is looked for at the first tree, so that no thread starts for an empty source.
    executor: (OnceLock<BatchExecutor>, fn() -> io::Result<BatchExecutor>),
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

/// The side of the process.
impl Batch {
    pub(super) fn new(
        mode: ArmMode,
        source: SourceKind,
        options: TreeOptions,
        executor: fn() -> io::Result<BatchExecutor>,
    ) -> Arc<Self> {
        Arc::new(Self {
            unstarted: ConcurrentQueue::unbounded(),
            ended: ConcurrentQueue::unbounded(),
            is_chunked: source == SourceKind::Iterator,
            starting: AtomicU64::new(0),
            starters: AtomicU64::new(0),
            ends: AtomicU64::new(0),
            wake_at: AtomicU64::new(0),
            wants_room: AtomicBool::new(false),
            process: (running::waiter(), running::tree()),
            options,
            mode,
            ambient: Ambient::current(),
            executor: (OnceLock::new(), executor),
        })
    }

    /// Queues a tree. If this fails for want of a thread, the tree must be withdrawn.
    pub(super) fn push(
        self: &Arc<Self>,
        key: DefaultKey,
        number: usize,
        tree: Arc<SharedTree>,
    ) -> io::Result<()> {
        if !self.is_chunked {
            self.starting.fetch_add(1, SeqCst);
        }
        let _never_closed = self.unstarted.push((key, number, tree));
        if self.executor.0.get().is_none() {
            let _ = self.executor.0.set(self.executor.1()?);
        }
        if self.claim_starter() {
            self.spawn(BatchTask::Starter);
        }
        Ok(())
    }

    /// Returns whether another tree may be queued. If not, the process is woken when one may.
    pub(super) fn has_room(&self) -> bool {
        let has_room = || {
            if self.is_chunked {
                return self.unstarted.len() < BACKLOG * core_count();
            }
            let threads = self.executor.0.get().map_or(1, BatchExecutor::threads);
            self.starting.load(SeqCst) < threads as u64
        };
        has_room() || {
            self.wants_room.store(true, SeqCst);
            has_room()
        }
    }

    /// Takes back a tree that no thread has started.
    pub(super) fn withdraw(&self) -> Option<(DefaultKey, Arc<SharedTree>)> {
        let (key, _, tree) = self.unstarted.pop().ok()?;
        self.finish_starting();
        Some((key, tree))
    }

    pub(super) fn next_end(&self) -> Option<(DefaultKey, Outcome)> {
        self.ended.pop().ok()
    }

    /// Has the process woken once `count` trees have ended in all. A failure always wakes it.
    pub(super) fn wake_at(&self, count: usize) {
        self.wake_at.store(count as u64, SeqCst);
        if self.ends.load(SeqCst) >= count as u64 {
            self.wake();
        }
    }

    fn wake(&self) {
        let (process, tree) = &self.process;
        process.clone().wake(tree);
    }
}

enum BatchTask {
    Starter,
    /// Drives a tree that has suspended.
    Tree(DefaultKey, Arc<SharedTree>),
}

/// The side of the other threads.
impl Batch {
    pub(super) fn end(&self, key: DefaultKey, outcome: Outcome) {
        let has_failed = outcome.is_err();
        let _never_closed = self.ended.push((key, outcome));
        if self.ends.fetch_add(1, SeqCst) + 1 == self.wake_at.load(SeqCst) || has_failed {
            self.wake();
        }
    }

    /// Makes room for the next item of a stream or a flow.
    fn finish_starting(&self) {
        if !self.is_chunked {
            self.starting.fetch_sub(1, SeqCst);
            if self.wants_room.swap(false, SeqCst) {
                self.wake();
            }
        }
    }

    fn executor(&self) -> &BatchExecutor {
        self.executor.0.get().expect("`push` has found it")
    }

    /// Counts one more starter, unless every thread has one.
    fn claim_starter(&self) -> bool {
        let threads = self.executor().threads() as u64;
        let add = |count| (count < threads).then_some(count + 1);
        self.starters.fetch_update(SeqCst, SeqCst, add).is_ok()
    }

    fn spawn(self: &Arc<Self>, task: BatchTask) {
        let (batch, tracked) = (self.clone(), Tracked::new(self.options.idle.as_ref()));
        let poll = move |context: &mut Context<'_>| {
            tracked.poll(context, |context| match &task {
                BatchTask::Starter => batch.start_some(context),
                BatchTask::Tree(key, tree) => batch.poll_tree(*key, tree, context),
            })
        };
        let ambient = self.ambient.clone();
        match self.executor() {
            BatchExecutor::Cores(cores) => cores.spawn(poll_fn(move |context| {
                executor::with_budget(|| ambient.enter(|| poll(context)))
            })),
            BatchExecutor::Workers(_) => background::spawn(ambient, Purpose::Work, poll),
        }
    }

    fn start_some(self: &Arc<Self>, context: &Context<'_>) -> Poll<()> {
        for _ in 0..STARTS_IN_A_ROW {
            let Ok((key, number, tree)) = self.unstarted.pop() else {
                self.starters.fetch_sub(1, SeqCst);
                // A tree that came before that subtraction may have found no room for a starter.
                if !self.unstarted.is_empty() && self.claim_starter() {
                    continue;
                }
                return Poll::Ready(());
            };
            if self.is_chunked
                && self.wants_room.load(SeqCst)
                && self.unstarted.len() <= BACKLOG * core_count() / 2
                && self.wants_room.swap(false, SeqCst)
            {
                self.wake();
            }
            let mut options = self.options.fork(number);
            options.is_spawned = !self.is_chunked;
            options
                .observers
                .extend(default_observers(Subscriber::Current));
            recording::place(&mut options, None, Some((number, self.mode)));
            tree.start(options);
            if self
                .poll_tree(key, &tree, &mut Context::from_waker(Waker::noop()))
                .is_pending()
            {
                self.spawn(BatchTask::Tree(key, tree));
            }
            self.finish_starting();
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    fn poll_tree(&self, key: DefaultKey, tree: &SharedTree, context: &mut Context<'_>) -> Poll<()> {
        let poll = tree.poll(context, TreeOptions::default);
        poll.map(|outcome| self.end(key, outcome))
    }
}
