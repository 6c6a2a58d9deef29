//! Fails a run that gets nowhere for its whole stall limit, and says why (rule 47).
//!
//! It takes several samples in each limit, and a stall needs them all. So one long poll, or a thread that the
//! system has not scheduled for a while, is no stall.
//!
//! tokio does not say whether it has a timer. So when processes have spun for the whole limit with none of
//! shajara's pending, a *probe* lets tokio park, which moves its paused clock only if it has one.

use std::mem;
use std::task::Waker;
use std::time::Duration;

use super::real_alarm::RealAlarm;
use super::stalled::{StallReason, Stalled};
use super::timekeeper::Timekeeper;
use crate::error::RawFailure;
use crate::kernel::LocalTree;
use crate::shared::{Clock, IdleTracker, Workload};
use crate::sys::Instant;

const SAMPLES: u32 = 4;
/// How long a probe keeps the run from being polled. If tokio has not parked by then, a later probe tries again.
const PROBE: Duration = Duration::from_millis(2);

pub(super) struct Watchdog<'a> {
    root: LocalTree<'a>,
    limit: Duration,
    clock: &'a Clock,
    timekeeper: Option<&'a dyn Timekeeper>,
    alarm: RealAlarm,
    /// The latest sample, and the one that began the time without progress.
    samples: Option<(Sample, Sample)>,
    /// How many samples in a row have found no progress.
    quiet: u32,
    /// How many samples in a row have found processes spinning.
    spinning: u32,
    /// When the probe under way ends, and the time on the run's clock when it began.
    probe: Option<(Instant, Instant)>,
    is_declared: bool,
}

#[derive(Clone, Copy)]
struct Sample {
    taken: Instant,
    /// The time on the run's clock.
    now: Instant,
    workload: Workload,
}

impl<'a> Watchdog<'a> {
    pub(super) fn new(
        root: LocalTree<'a>,
        limit: Duration,
        clock: &'a Clock,
        timekeeper: Option<&'a dyn Timekeeper>,
    ) -> Self {
        Self {
            root,
            limit,
            clock,
            timekeeper,
            alarm: RealAlarm::default(),
            samples: None,
            quiet: 0,
            spinning: 0,
            probe: None,
            is_declared: false,
        }
    }

    /// Takes a sample if one is due, and has `run` woken for the next.
    pub(super) fn check(&mut self, tracker: &IdleTracker, run: &Waker) {
        let (now, period) = (Instant::now(), self.limit / SAMPLES);
        let taken = match self.samples {
            Some((last, _)) if now - last.taken < period => last.taken,
            _ => {
                let sample = Sample {
                    taken: now,
                    now: self.clock.now(),
                    workload: tracker.workload(),
                };
                if let Some(reason) = self.add(sample) {
                    self.declare(reason);
                }
                if self.probe.is_some() {
                    run.wake_by_ref();
                }
                now
            }
        };
        if let Some(next) = taken.checked_add(period)
            && let Err(refusal) = self.alarm.set(next, run)
        {
            self.fail(RawFailure::error(refusal));
        }
    }

    /// Returns whether the run must wait for a probe. If so, `run` will be woken.
    pub(super) fn is_probing(&mut self, run: &Waker) -> bool {
        let (Some((end, began)), Some(timekeeper)) = (self.probe, self.timekeeper) else {
            return false;
        };
        if self.clock.now() != began {
            self.declare(StallReason::Spinning);
        } else if Instant::now() < end && self.alarm.set(end, run).is_ok() {
            timekeeper.let_go_at(Some(began));
            return true;
        }
        self.probe = None;
        timekeeper.let_go_at(None);
        false
    }

    fn add(&mut self, sample: Sample) -> Option<StallReason> {
        let (last, first) = self.samples.replace((sample, sample))?;
        let (before, now) = (last.workload, sample.workload);
        let has_alarm = self.clock.next_alarm().is_some();
        // Processes that only cede let the clock move to an alarm (rule 6), but not to a timer of tokio's.
        let has_spun = if has_alarm {
            now.waits != before.waits
        } else {
            now.progress != before.progress
        };
        let is_spinning = self.clock.is_virtual() && sample.now == last.now && has_spun;
        self.spinning = if is_spinning { self.spinning + 1 } else { 0 };
        if self.spinning == SAMPLES {
            if has_alarm {
                return Some(StallReason::Spinning);
            }
            self.spinning = 0;
            self.probe = self.timekeeper.map(|_| (sample.taken + PROBE, sample.now));
        }
        let has_progress = if self.clock.is_virtual() {
            now.progress != before.progress || now.busy > now.busy_daemons
        } else {
            now.steps != before.steps || now.busy > 0
        };
        self.quiet = if has_progress { 0 } else { self.quiet + 1 };
        if self.quiet == SAMPLES {
            self.quiet = 0;
            return self.explain(first, sample);
        }
        if self.quiet > 0 {
            self.samples = Some((sample, first));
        }
        None
    }

    /// Says why there was no progress between two samples, unless some is on its way.
    fn explain(&self, first: Sample, last: Sample) -> Option<StallReason> {
        if !self.clock.is_virtual() {
            return Some(StallReason::Idle);
        }
        let has_moved = last.now != first.now;
        if !has_moved && self.timekeeper.is_some_and(Timekeeper::waits_for_pool) {
            return Some(StallReason::Pool);
        }
        if last.workload.steps != first.workload.steps {
            let will_progress = self.root.snapshot().has_timer_outside_daemons;
            return (!will_progress).then_some(StallReason::OnlyDaemons);
        }
        let waits_for_io = |it: &dyn Timekeeper| it.has_waited_for_io(first.taken);
        if last.workload.busy > 0 || (!has_moved && self.timekeeper.is_some_and(waits_for_io)) {
            return None;
        }
        if self.clock.next_alarm().is_none() {
            return Some(if has_moved {
                StallReason::OnlyTasks
            } else {
                StallReason::Idle
            });
        }
        let will_jump = has_moved || self.timekeeper.is_none();
        (!will_jump).then_some(StallReason::SpinningTasks)
    }

    fn declare(&mut self, reason: StallReason) {
        (self.quiet, self.spinning) = (0, 0);
        if let (StallReason::Pool, Some(timekeeper)) = (reason, self.timekeeper) {
            timekeeper.abandon_pool();
        }
        self.fail(RawFailure::error(Stalled {
            reason,
            limit: self.limit,
            snapshot: self.root.snapshot(),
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
