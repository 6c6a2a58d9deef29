//! What a run does when nothing in it is at work: it moves the virtual clock, or finds a stall (rule
//! 6).

use std::future::poll_fn;
use std::mem;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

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
    pub(super) fn new(is_virtual: bool, stall_limit: Option<Duration>) -> Self {
        Self {
            clock: Clock::new(is_virtual),
            tracker: (is_virtual || stall_limit.is_some()).then(Arc::default),
            stall_limit,
        }
    }

    /// Calls `poll` until it is ready. A stall fails `root`, if that is given.
    pub(super) async fn supervise<T>(
        &self,
        root: Option<LocalTree<'_>>,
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
                match tracker.check(context.waker()) {
                    Idleness::Busy => {}
                    // The executor gets a chance to deliver the wake-ups that it has deferred.
                    Idleness::JustIdle => {
                        stall.iter_mut().for_each(|stall| stall.since = None);
                        context.waker().wake_by_ref();
                    }
                    Idleness::Idle if self.clock.can_jump(context.waker()) => {
                        // The jump may wake a task that is not tracked.
                        tracker.note_work();
                        self.clock.jump();
                        continue;
                    }
                    Idleness::Idle => stall.iter_mut().for_each(|it| it.check(context.waker())),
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
    alarm: Option<TimerId>,
    is_declared: bool,
}

impl<'a> Stall<'a> {
    fn new((root, limit): (LocalTree<'a>, Duration)) -> Self {
        Self {
            root,
            limit,
            since: None,
            alarm: None,
            is_declared: false,
        }
    }

    /// Declares a stall if the run has been idle for too long. Otherwise has `run` woken then.
    fn check(&mut self, run: &Waker) {
        let now = Instant::now();
        let Some(deadline) = after(*self.since.get_or_insert(now), self.limit) else {
            return;
        };
        if deadline <= now {
            let (limit, snapshot) = (self.limit, self.root.snapshot());
            self.fail(RawFailure::error(Stalled { limit, snapshot }));
        } else if self.alarm.is_none_or(|alarm| alarm.deadline <= now) {
            match set_real_alarm(deadline, run.clone()) {
                Ok(alarm) => self.alarm = Some(alarm),
                Err(refusal) => self.fail(RawFailure::error(refusal)),
            }
        }
    }

    /// Fails the root. If its cleanup stalls too, drops that by force.
    fn fail(&mut self, failure: RawFailure) {
        self.root.handle().fail_root(failure);
        if mem::replace(&mut self.is_declared, true) {
            self.root.handle().force_root();
        }
    }
}

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        self.alarm.map(unset_real_alarm);
    }
}
