//! Watches a run: it moves the virtual clock when nothing is at work, and finds a stall (rule 6).

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use super::timekeeper::Timekeeper;
use super::watchdog::Watchdog;
use crate::base::sync::Arc;
use crate::kernel::LocalTree;
use crate::shared::{Clock, IdleTracker, Idleness, Tracked};

pub(super) struct Supervisor {
    pub(super) clock: Clock,
    /// `None` on the real clock with no stall limit, where there is nothing to do.
    pub(super) tracker: Option<Arc<IdleTracker>>,
    stall_limit: Option<Duration>,
}

impl Supervisor {
    pub(super) fn new(clock: Clock, stall_limit: Option<Duration>) -> Self {
        let is_tracked = clock.is_virtual() || stall_limit.is_some();
        Self {
            clock,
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
