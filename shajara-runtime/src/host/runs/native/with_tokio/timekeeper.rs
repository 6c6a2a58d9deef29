//! Moves the virtual clock of a run, each time that the run's tokio runtime is about to park.
//!
//! A paused runtime that parks jumps to its next timer. So before each park, this either holds the clock, or
//! sets a tokio timer as a bound on that jump. tokio's timers count whole milliseconds, so the last part of
//! the way to an alarm is covered by `advance`. Without `test-util`, tokio has no timers, and the whole way is.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::coop::unconstrained;
use tokio::time::{Sleep, sleep_until};

use crate::base::sync::{Arc, Mutex};
use crate::host::executors::TokioThreads;
use crate::host::executors::clock::{ClockHold, TokioClock};
use crate::host::executors::optional;
use crate::host::runs::real_alarm::RealAlarm;
use crate::host::runs::timekeeper::Timekeeper;
use crate::shared::{Clock, IdleTracker, Idleness};
use crate::sys::Instant;

/// tokio takes a step for every two years or so, and so would never reach the end of a longer wait. After
/// this long with no process polled, the clock goes straight to its alarm.
const LONGEST_WALK: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub(super) struct RunTimekeeper {
    clock: Clock,
    tracker: Arc<IdleTracker>,
    threads: Arc<TokioThreads>,
    io_wait: Option<Duration>,
    /// Only the runtime's thread takes this lock.
    state: Mutex<TimekeeperState>,
}

struct TimekeeperState {
    run: Waker,
    /// Where tokio's milliseconds begin.
    origin: Instant,
    /// The virtual time at which a process was last polled.
    worked: Instant,
    /// When, in real time, the wait for I/O before this jump began, and the virtual time then.
    io_since: Option<(Instant, Instant)>,
    io_alarm: RealAlarm,
    bound: Option<Pin<Box<Sleep>>>,
    hold: Option<ClockHold>,
    /// The virtual time at which the watchdog has let go of the clock.
    let_go_at: Option<Instant>,
    is_pool_abandoned: bool,
}

impl RunTimekeeper {
    /// Gives `clock` the time of the runtime that this thread has entered, whose blocking pool has `threads`.
    pub(super) fn start(
        clock: Clock,
        tracker: Arc<IdleTracker>,
        threads: Arc<TokioThreads>,
        io_wait: Option<Duration>,
    ) -> Self {
        if optional::has_test_util() {
            clock.follow(Box::new(TokioClock(Handle::current().id())));
        }
        let now = clock.now();
        let state = Mutex::new(TimekeeperState {
            run: Waker::noop().clone(),
            origin: now,
            worked: now,
            io_since: None,
            io_alarm: RealAlarm::default(),
            bound: None,
            hold: None,
            let_go_at: None,
            is_pool_abandoned: false,
        });
        Self {
            clock,
            tracker,
            threads,
            io_wait,
            state,
        }
    }

    /// Lets go of the runtime, which is about to shut down. Returns whether to wait for its blocking pool.
    pub(super) fn stop(&self) -> bool {
        self.clock.stop_following();
        self.threads.set_waker(None);
        let mut state = self.state.lock();
        (state.run, state.bound, state.hold) = (Waker::noop().clone(), None, None);
        state.io_alarm = RealAlarm::default();
        !state.is_pool_abandoned
    }

    /// Waking the run keeps tokio from parking, and so has this called again.
    pub(super) fn before_park(&self) {
        let mut state = self.state.lock();
        let run = state.run.clone();
        if self.clock.fire_due() {
            return run.wake();
        }
        // A blocking task wakes its waiter before its thread ends, so the pool is asked first.
        let is_pool_busy = self.is_pool_busy(&state);
        let idleness = self.tracker.check(&run);
        let now = self.clock.now();
        if idleness != Idleness::Idle {
            (state.worked, state.io_since) = (now, None);
        }
        match state.let_go_at {
            Some(then) if then != now => return run.wake(),
            Some(_) if !is_pool_busy => {
                state.bound = None;
                return self.release(&mut state);
            }
            _ => {}
        }
        if idleness == Idleness::Busy || is_pool_busy || self.wait_for_io(&mut state, now) {
            if optional::has_test_util() {
                state.hold.get_or_insert_with(ClockHold::new);
            }
            return;
        }
        let Some(alarm) = self.clock.watch_next_alarm(&run) else {
            state.bound = None;
            return self.release(&mut state);
        };
        if optional::has_test_util() && !state.is_pool_abandoned && state.set_bound(now, alarm) {
            return self.release(&mut state);
        }
        self.clock.jump();
        run.wake();
    }

    /// Fires the alarms that tokio has jumped to.
    pub(super) fn after_park(&self) {
        self.clock.fire_due();
    }

    fn is_pool_busy(&self, state: &TimekeeperState) -> bool {
        !state.is_pool_abandoned && self.threads.running() > usize::from(state.hold.is_some())
    }

    /// Returns whether the clock must still wait for I/O. If so, the run will be woken.
    fn wait_for_io(&self, state: &mut TimekeeperState, now: Instant) -> bool {
        let Some(io_wait) = self.io_wait else {
            return false;
        };
        // One of tokio's tasks may have run, and sent something, at any step of a jump.
        let has_tasks = || Handle::current().metrics().num_alive_tasks() > 0;
        state
            .io_since
            .take_if(|(_, then)| *then != now && has_tasks());
        let (since, _) = *state.io_since.get_or_insert_with(|| (Instant::now(), now));
        match since.checked_add(io_wait) {
            Some(end) => Instant::now() < end && state.io_alarm.set(end, &state.run).is_ok(),
            None => true,
        }
    }

    /// Ends the hold. Its thread must be gone before the next park, where it would pass for a task.
    fn release(&self, state: &mut TimekeeperState) {
        if !state.is_pool_abandoned && state.hold.take().is_some() {
            self.threads.wait_until_none();
            state.run.wake_by_ref();
        }
    }
}

impl TimekeeperState {
    /// Has tokio jump no further than its last tick before `alarm`. Returns false if it is there already.
    fn set_bound(&mut self, now: Instant, alarm: Instant) -> bool {
        let excess = (alarm - self.origin).subsec_nanos() % 1_000_000;
        let tick = alarm - Duration::from_nanos(excess.into());
        let limit = self.worked.checked_add(LONGEST_WALK);
        let Some(tick) = limit
            .map(|limit| tick.min(limit))
            .filter(|&tick| tick > now)
        else {
            return false;
        };
        let tick = tokio::time::Instant::from_std(tick);
        self.bound.take_if(|bound| bound.deadline() != tick);
        let bound = self
            .bound
            .get_or_insert_with(|| Box::pin(sleep_until(tick)));
        let context = &mut Context::from_waker(Waker::noop());
        Pin::new(&mut unconstrained(bound))
            .poll(context)
            .is_pending()
    }
}

impl Timekeeper for RunTimekeeper {
    fn set_waker(&self, run: &Waker) {
        let mut state = self.state.lock();
        if !state.run.will_wake(run) {
            state.run = run.clone();
            self.threads.set_waker(Some(run.clone()));
        }
    }

    fn waits_for_pool(&self) -> bool {
        self.is_pool_busy(&self.state.lock())
    }

    fn has_waited_for_io(&self, since: Instant) -> bool {
        let wait = self.state.lock().io_since.zip(self.io_wait);
        wait.is_some_and(|((began, _), wait)| began.checked_add(wait).is_none_or(|end| end > since))
    }

    fn let_go_at(&self, now: Option<Instant>) {
        self.state.lock().let_go_at = now;
    }

    fn abandon_pool(&self) {
        self.state.lock().is_pool_abandoned = true;
    }
}
