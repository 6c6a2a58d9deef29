//! Tracks whether anything of a run is at work: its root tree, its trees on other threads or in the
//! background, and its `blocking!` closures.
//!
//! The virtual clock may jump, and a stall may be declared, only when nothing is. Each of these counts
//! as busy from the moment that it is woken, so a wake-up on its way is never missed. A launch that is
//! awaited does not count, since it is polled only as a part of whatever awaits it.

use std::mem;
use std::task::{Context, Poll, Wake, Waker};

use crate::base::sync::{Arc, Mutex};

pub(crate) struct IdleTracker {
    count: Arc<Mutex<Count>>,
    /// Whether the work that is tracked through this handle is a daemon's.
    is_daemon: bool,
    /// Whether it holds the clock of a paused runtime. It then tracks only other threads than that runtime's.
    pub(crate) is_of_paused_runtime: bool,
}

#[derive(Default)]
struct Count {
    workload: Workload,
    /// Whether anything has worked since the run last found all idle.
    has_worked: bool,
    /// The run, while it waits for `busy` to reach zero or for anything to work.
    run: Option<Waker>,
}

/// What a run is doing, and has done.
#[derive(Clone, Copy, Default)]
pub(crate) struct Workload {
    /// How many tasks and threads are at work, and how many of those work for daemons.
    pub(crate) busy: usize,
    pub(crate) busy_daemons: usize,
    /// How many ticks have polled a process.
    pub(crate) steps: u64,
    /// How many of those have polled one outside any daemon.
    pub(crate) progress: u64,
    /// How many of those ticks have done more than cede.
    pub(crate) waits: u64,
}

/// What the processes of a tree have done in one tick.
pub(crate) struct Tick {
    /// Whether one outside any daemon has taken a step.
    pub(crate) has_progressed: bool,
    /// Whether one has done more than cede.
    pub(crate) has_waited: bool,
}

/// What a run finds.
#[derive(PartialEq)]
pub(crate) enum Idleness {
    Busy,
    /// Nothing is busy now, but something has been since the run last looked.
    JustIdle,
    Idle,
}

impl IdleTracker {
    pub(crate) fn of_run() -> Arc<Self> {
        Arc::new(Self {
            count: Arc::default(),
            is_daemon: false,
            is_of_paused_runtime: false,
        })
    }

    #[cfg(all(feature = "tokio", not(shajara_shuttle)))]
    pub(crate) fn of_paused_runtime() -> Arc<Self> {
        Arc::new(Self {
            count: Arc::default(),
            is_daemon: false,
            is_of_paused_runtime: true,
        })
    }

    /// Returns a handle of the same tracker, whose work does not count as progress.
    pub(crate) fn for_daemon(&self) -> Arc<Self> {
        Arc::new(Self {
            count: self.count.clone(),
            is_daemon: true,
            ..*self
        })
    }

    /// Says whether anything is busy. `run` is woken when some work next ends and leaves all idle, or for a
    /// paused runtime also when some begins.
    pub(crate) fn check(&self, run: &Waker) -> Idleness {
        let count = &mut *self.count.lock();
        count.run = Some(run.clone());
        match count.workload.busy {
            0 if mem::take(&mut count.has_worked) => Idleness::JustIdle,
            0 => Idleness::Idle,
            _ => Idleness::Busy,
        }
    }

    pub(crate) fn workload(&self) -> Workload {
        self.count.lock().workload
    }

    pub(crate) fn busy(self: &Arc<Self>) -> Busy {
        let mut count = self.count.lock();
        count.workload.busy += 1;
        count.workload.busy_daemons += usize::from(self.is_daemon);
        let run = count.run.take_if(|_| self.is_of_paused_runtime);
        drop(count);
        if let Some(run) = run {
            run.wake();
        }
        Busy(self.clone())
    }

    /// Notes that something has worked, whether or not it counts as busy.
    pub(crate) fn note_work(&self) {
        self.after_work(|_| ());
    }

    /// Notes that a tick has polled processes.
    pub(crate) fn note_steps(&self, tick: Tick) {
        if !self.is_of_paused_runtime {
            self.after_work(|workload| {
                workload.steps += 1;
                workload.progress += u64::from(tick.has_progressed && !self.is_daemon);
                workload.waits += u64::from(tick.has_waited);
            });
        }
    }

    fn after_work(&self, change: impl FnOnce(&mut Workload)) {
        let mut count = self.count.lock();
        change(&mut count.workload);
        count.has_worked = true;
        let is_idle = count.workload.busy == 0;
        let run = count.run.take_if(|_| is_idle);
        drop(count);
        if let Some(run) = run {
            run.wake();
        }
    }
}

/// Keeps a run busy until it is dropped.
pub(crate) struct Busy(Arc<IdleTracker>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.after_work(|workload| {
            workload.busy -= 1;
            workload.busy_daemons -= usize::from(self.0.is_daemon);
        });
    }
}

/// A task or a thread that keeps its run busy, except between a poll that is pending and the next
/// wake-up.
pub(crate) struct Tracked(Option<Arc<TrackedWaker>>);

struct TrackedWaker {
    tracker: Arc<IdleTracker>,
    state: Mutex<TrackedState>,
}

struct TrackedState {
    busy: Option<Busy>,
    is_woken: bool,
    has_ended: bool,
    waker: Option<Waker>,
}

impl Tracked {
    /// Starts as busy. With no tracker, it does nothing.
    pub(crate) fn new(tracker: Option<&Arc<IdleTracker>>) -> Self {
        Self(tracker.map(|tracker| {
            let state = Mutex::new(TrackedState {
                busy: Some(tracker.busy()),
                is_woken: true,
                has_ended: false,
                waker: None,
            });
            let tracker = tracker.clone();
            Arc::new(TrackedWaker { tracker, state })
        }))
    }

    /// Calls `poll` with a waker that is tracked, unless it has not been woken since its last
    /// `Pending`. After `Ready`, this stays busy.
    #[inline]
    pub(crate) fn poll<T>(
        &self,
        context: &mut Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let Some(tracked) = &self.0 else {
            return poll(context);
        };
        let mut state = tracked.state.lock();
        state.waker = Some(context.waker().clone());
        if !mem::take(&mut state.is_woken) {
            return Poll::Pending;
        }
        drop(state);
        let poll = poll(&mut Context::from_waker(&tracked.clone().into()));
        let mut state = tracked.state.lock();
        state.is_woken |= poll.is_ready();
        let idle = (!state.is_woken).then(|| state.busy.take());
        drop((state, idle));
        poll
    }

    /// Stops counting, for good.
    pub(crate) fn end(&self) {
        if let Some(tracked) = &self.0 {
            let mut state = tracked.state.lock();
            state.has_ended = true;
            let busy = state.busy.take();
            drop((state, busy));
        }
    }
}

impl Wake for TrackedWaker {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.is_woken = true;
        if !state.has_ended {
            state.busy.get_or_insert_with(|| self.tracker.busy());
        }
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.end();
    }
}
