//! What a run does when nothing in it is at work: it moves the virtual clock, or finds a stall (rule
//! 6).

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, mem};

use super::patience::Patience;
use crate::base::snapshot::Snapshot;
use crate::base::sync::Arc;
use crate::error::{RawFailure, Stalled};
use crate::kernel::{Clock, IdleTracker, Idleness, LocalTree, Tracked, after};
use crate::sys::{Instant, TimerId, set_real_alarm, unset_real_alarm};

pub(super) struct Supervisor {
    pub(super) clock: Clock,
    /// `None` on the real clock with no stall limit, where there is nothing to do.
    pub(super) tracker: Option<Arc<IdleTracker>>,
    stall_limit: Option<Duration>,
}

impl Supervisor {
    /// `is_patient` is whether a virtual clock waits for the world outside before it jumps.
    pub(super) fn new(is_virtual: bool, is_patient: bool, stall_limit: Option<Duration>) -> Self {
        let waits_for_outside = is_virtual && is_patient && cfg!(feature = "tokio");
        let is_tracked = is_virtual || stall_limit.is_some();
        Self {
            clock: Clock::new(is_virtual),
            tracker: is_tracked.then(|| IdleTracker::new(waits_for_outside)),
            stall_limit,
        }
    }

    /// Calls `poll` until it is ready. A stall fails `root`, if that is given.
    pub(super) async fn supervise<T>(
        &self,
        root: Option<LocalTree<'_>>,
        mut patience: Option<Patience>,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> T {
        let tracked = Tracked::new(self.tracker.as_ref());
        let mut stall = root.zip(self.stall_limit).map(Stall::new);
        poll_fn(|context| {
            loop {
                let poll = tracked.poll(context, &mut poll);
                let Some(tracker) = self.tracker.as_ref().filter(|_| poll.is_pending()) else {
                    return poll;
                };
                let run = context.waker();
                match tracker.check(run) {
                    Idleness::Busy => {}
                    // The executor gets a chance to deliver the wake-ups that it has deferred.
                    Idleness::JustIdle => {
                        stall.iter_mut().for_each(|stall| stall.since = None);
                        run.wake_by_ref();
                    }
                    Idleness::Idle => match self.clock.next_jump(run) {
                        None => stall.iter_mut().for_each(|stall| stall.check_idle(run)),
                        Some(distance)
                            if patience.as_mut().is_some_and(|it| it.holds(distance, run)) => {}
                        Some(_)
                            if stall
                                .as_mut()
                                .is_some_and(|it| it.check_timers(&self.clock)) =>
                        {
                            continue;
                        }
                        Some(_) => {
                            // The jump may wake a task that is not tracked.
                            tracker.note_work();
                            self.clock.jump();
                            continue;
                        }
                    },
                }
                return Poll::Pending;
            }
        })
        .await
    }
}

struct Stall<'a> {
    root: LocalTree<'a>,
    limit: Duration,
    /// When the run became idle, in real time.
    since: Option<Instant>,
    /// When the current period of jumps began, on the real clock and on the virtual one.
    period: Option<(Instant, Instant)>,
    alarm: RealAlarm,
    is_declared: bool,
}

impl<'a> Stall<'a> {
    fn new((root, limit): (LocalTree<'a>, Duration)) -> Self {
        Self {
            root,
            limit,
            since: None,
            period: None,
            alarm: RealAlarm::default(),
            is_declared: false,
        }
    }

    /// Declares a stall if the run has been idle for too long. Otherwise has `run` woken then.
    fn check_idle(&mut self, run: &Waker) {
        let now = Instant::now();
        match after(*self.since.get_or_insert(now), self.limit) {
            Some(deadline) if deadline <= now => self.declare(self.root.snapshot(), false),
            Some(deadline) => (self.alarm.set(deadline, run))
                .unwrap_or_else(|it| self.fail(RawFailure::error(it))),
            None => {}
        }
    }

    /// Declares a stall, and returns true, if timers have kept firing for the whole limit while a process
    /// stayed blocked.
    fn check_timers(&mut self, clock: &Clock) -> bool {
        let now = (Instant::now(), clock.now());
        let (real, simulated) = *self.period.get_or_insert(now);
        if now.0 - real < self.limit {
            return false;
        }
        self.period = Some(now);
        // A process that blocked a little after the period began is stuck all the same.
        let snapshot =
            Some(self.root.snapshot()).filter(|it| it.is_stuck_for((now.1 - simulated) / 10 * 9));
        snapshot
            .map(|snapshot| self.declare(snapshot, true))
            .is_some()
    }

    fn declare(&mut self, snapshot: Snapshot, beside_timers: bool) {
        let limit = self.limit;
        self.fail(RawFailure::error(Stalled {
            limit,
            snapshot,
            beside_timers,
        }));
    }

    /// Fails the root. If its cleanup stalls too, drops that by force.
    fn fail(&mut self, failure: RawFailure) {
        self.root.handle().fail_root(failure);
        if mem::replace(&mut self.is_declared, true) {
            self.root.handle().force_root();
        }
    }
}

/// An alarm that always wakes the same task, and that is unset when it is dropped.
#[derive(Default)]
pub(super) struct RealAlarm(Option<TimerId>);

impl RealAlarm {
    /// Has `waker` woken at `deadline`, or before.
    pub(super) fn set(&mut self, deadline: Instant, waker: &Waker) -> io::Result<()> {
        if !self
            .0
            .is_some_and(|set| Instant::now() < set.deadline && set.deadline <= deadline)
        {
            *self = Self(Some(set_real_alarm(deadline, waker.clone())?));
        }
        Ok(())
    }
}

impl Drop for RealAlarm {
    fn drop(&mut self) {
        self.0.map(unset_real_alarm);
    }
}
