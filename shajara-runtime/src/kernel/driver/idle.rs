//! Tracks whether anything of a run is at work: its root tree, its trees on other threads or in the
//! background, and its `blocking!` closures.
//!
//! The virtual clock may jump, and a stall may be declared, only when nothing is. Each of these counts
//! as busy from the moment that it is woken, so a wake-up on its way is never missed. A launch that is
//! awaited does not count, since it is polled only as a part of whatever awaits it.

use std::mem;
use std::task::{Context, Poll, Wake, Waker};

use super::Outside;
use crate::base::sync::{Arc, Mutex};

pub(crate) struct IdleTracker {
    count: Mutex<Count>,
    /// Present if the virtual clock waits for the world outside.
    pub(crate) outside: Option<Arc<Outside>>,
}

#[derive(Default)]
struct Count {
    busy: usize,
    /// Whether anything has worked since the run last found all idle.
    has_worked: bool,
    /// The run, while it waits for `busy` to reach zero or for anything to work.
    run: Option<Waker>,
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
    pub(crate) fn new(waits_for_outside: bool) -> Arc<Self> {
        let (count, outside) = (Mutex::default(), waits_for_outside.then(Arc::default));
        Arc::new(Self { count, outside })
    }

    /// Says whether anything is busy. `run` is woken when some work next ends and leaves all idle.
    pub(crate) fn check(&self, run: &Waker) -> Idleness {
        let count = &mut *self.count.lock();
        count.run = Some(run.clone());
        match count.busy {
            0 if mem::take(&mut count.has_worked) => Idleness::JustIdle,
            0 => Idleness::Idle,
            _ => Idleness::Busy,
        }
    }

    /// Whether nothing is busy but the caller.
    pub(super) fn is_caller_alone(&self) -> bool {
        self.count.lock().busy <= 1
    }

    pub(super) fn busy(self: &Arc<Self>) -> Busy {
        self.count.lock().busy += 1;
        Busy(self.clone())
    }

    /// Notes that something has worked, whether or not it counts as busy.
    pub(crate) fn note_work(&self) {
        self.end_work(0);
    }

    fn end_work(&self, ended: usize) {
        let mut count = self.count.lock();
        (count.busy, count.has_worked) = (count.busy - ended, true);
        let run = (count.busy == 0).then(|| count.run.take());
        drop(count);
        run.flatten().into_iter().for_each(Waker::wake);
    }
}

/// Keeps a run busy until it is dropped.
pub(super) struct Busy(Arc<IdleTracker>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.end_work(1);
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
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.end();
    }
}
