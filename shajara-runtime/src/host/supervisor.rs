//! Watches a run: it moves the virtual clock when nothing is at work, and finds a stall (rule 6).

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::watchdog::Watchdog;
use crate::base::sync::Arc;
use crate::kernel::{Clock, IdleTracker, Idleness, LocalTree, Tracked};
use crate::sys::Instant;

pub(super) struct Supervisor {
    pub(super) clock: Clock,
    /// `None` on the real clock with no stall limit, where there is nothing to do.
    pub(super) tracker: Option<Arc<IdleTracker>>,
    stall_limit: Option<Duration>,
}

/// An executor that moves the virtual clock itself, since only it knows when its own tasks are idle.
pub(super) trait Timekeeper {
    /// Says how to wake the run.
    fn set_waker(&self, run: &Waker);

    /// Whether the executor's blocking pool is holding the clock.
    fn waits_for_pool(&self) -> bool;

    /// Whether the clock has been held for `io_wait` at any real time after `since`.
    fn has_waited_for_io(&self, since: Instant) -> bool;

    /// While the clock reads `now`, lets the executor move it to a timer of its own, whatever is at work.
    fn let_go_at(&self, now: Option<Instant>);

    /// Stops waiting for the blocking pool, which has stalled the run.
    fn abandon_pool(&self);
}

impl Supervisor {
    pub(super) fn new(is_virtual: bool, stall_limit: Option<Duration>) -> Self {
        let is_tracked = is_virtual || stall_limit.is_some();
        Self {
            clock: Clock::new(is_virtual),
            tracker: is_tracked.then(IdleTracker::of_run),
            stall_limit,
        }
    }

    /// Calls `poll` until it is ready. A stall fails `root`, if that is given.
    pub(super) async fn supervise<T>(
        &self,
        root: Option<LocalTree<'_>>,
        timekeeper: Option<&dyn Timekeeper>,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> T {
        // Being ready is no progress in itself: the root's tree says whose steps it takes.
        let tracked = Tracked::new(self.tracker.as_ref().map(|it| it.for_daemon()).as_ref());
        let mut watchdog = (root.zip(self.stall_limit))
            .map(|(root, limit)| Watchdog::new(root, limit, &self.clock, timekeeper));
        poll_fn(|context| {
            if watchdog
                .as_mut()
                .is_some_and(|it| it.is_probing(context.waker()))
            {
                return Poll::Pending;
            }
            loop {
                let poll = tracked.poll(context, &mut poll);
                let Some(tracker) = self.tracker.as_ref().filter(|_| poll.is_pending()) else {
                    return poll;
                };
                let run = context.waker();
                if let Some(watchdog) = &mut watchdog {
                    watchdog.check(tracker, run);
                }
                if let Some(timekeeper) = timekeeper {
                    timekeeper.set_waker(run);
                    return Poll::Pending;
                }
                match tracker.check(run) {
                    // The executor gets a chance to deliver the wake-ups that it has deferred.
                    Idleness::JustIdle => run.wake_by_ref(),
                    Idleness::Idle if self.clock.watch_next_alarm(run).is_some() => {
                        // The jump may wake a task that is not tracked.
                        tracker.note_work();
                        self.clock.jump();
                        continue;
                    }
                    Idleness::Idle | Idleness::Busy => {}
                }
                return Poll::Pending;
            }
        })
        .await
    }
}
