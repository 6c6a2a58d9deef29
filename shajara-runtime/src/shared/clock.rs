//! The real clock, and the virtual ones that trees share.
//!
//! A virtual clock keeps alarms, and the host says when they are due. It is either a run's, which the run
//! moves, or that of a paused runtime, which only that runtime moves. The time of either may be a [`TimeSource`]'s.

use std::io;
use std::task::Waker;

use crate::base::sync::{Arc, AtomicBool, Mutex, MutexGuard, Ordering::*};
use crate::sys::{Alarms, Instant, Stamp, TimerId, set_real_alarm, unset_real_alarm, wake_all};

/// The default is the real clock.
#[derive(Clone, Default)]
pub(crate) struct Clock(Option<Arc<Virtual>>);

/// The paused clock of an executor. Its methods run no user code.
pub(crate) trait TimeSource: Send {
    /// Returns `None` on a thread that cannot read the clock.
    fn now(&self) -> Option<Instant>;

    /// Moves the clock forward, if this thread can.
    fn advance_to(&self, instant: Instant);
}

#[derive(PartialEq)]
enum MovedBy {
    Run,
    PausedRuntime,
}

struct Virtual {
    moved_by: MovedBy,
    has_crashed: AtomicBool,
    state: Mutex<State>,
}

struct State {
    /// With a source, this is its latest reading.
    now: Instant,
    source: Option<Box<dyn TimeSource>>,
    alarms: Alarms,
    /// Is woken when an alarm is set that is earlier than all others.
    watcher: Option<Waker>,
    has_stopped: bool,
}

impl Clock {
    /// Like the default, and fixes the origin of stamps.
    pub(crate) fn real() -> Self {
        Stamp::new(Instant::now());
        Self(None)
    }

    /// Returns a virtual clock for a run.
    pub(crate) fn of_run() -> Self {
        Self(Some(Virtual::new(MovedBy::Run)))
    }

    #[inline]
    pub(crate) fn is_virtual(&self) -> bool {
        self.0.is_some()
    }

    /// Whether this is the virtual clock of a run, which shajara moves.
    pub(crate) fn is_of_run(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|clock| clock.moved_by == MovedBy::Run)
    }

    /// Whether this is the virtual clock of a run, or of a runtime, that has ended.
    pub(crate) fn has_stopped(&self) -> bool {
        (self.0.as_ref()).is_some_and(|clock| clock.state.lock().has_stopped)
    }

    /// Whether this is the clock of a paused runtime that is gone, so that its trees are dropped by force.
    #[inline]
    pub(crate) fn has_crashed(&self) -> bool {
        (self.0.as_ref()).is_some_and(|clock| clock.has_crashed.load(Acquire))
    }

    #[inline]
    pub(crate) fn now(&self) -> Instant {
        match &self.0 {
            None => Instant::now(),
            Some(clock) => clock.read().now,
        }
    }

    /// Sets an alarm that wakes `waker` at `deadline`. Returns `None`, and sets nothing, if a
    /// virtual clock has reached the deadline, which one that has stopped does at once.
    pub(crate) fn set_alarm(&self, deadline: Instant, waker: Waker) -> io::Result<Option<TimerId>> {
        let Some(clock) = &self.0 else {
            return set_real_alarm(deadline, waker).map(Some);
        };
        let mut state = clock.read();
        if state.has_stopped || state.now >= deadline {
            state.now = state.now.max(deadline);
            return Ok(None);
        }
        let is_first = state.alarms.next().is_none_or(|next| deadline < next);
        let id = state.alarms.set(deadline, waker);
        let watcher = state.watcher.take_if(|_| is_first);
        drop(state);
        if let Some(watcher) = watcher {
            watcher.wake();
        }
        Ok(Some(id))
    }

    pub(crate) fn unset_alarm(&self, id: TimerId) {
        let Some(clock) = &self.0 else {
            return drop(unset_real_alarm(id));
        };
        let mut state = clock.state.lock();
        let was_first = state.alarms.next() == Some(id.deadline);
        let waker = state.alarms.unset(id);
        // A paused runtime would still jump to the deadline.
        let watcher = state
            .watcher
            .take_if(|_| was_first && clock.moved_by == MovedBy::PausedRuntime);
        drop((state, waker));
        if let Some(watcher) = watcher {
            watcher.wake();
        }
    }

    /// Returns the earliest alarm of a virtual clock.
    pub(crate) fn next_alarm(&self) -> Option<Instant> {
        self.0.as_ref()?.state.lock().alarms.next()
    }

    /// Like `next_alarm`, and has `watcher` woken if an earlier one is set.
    pub(crate) fn watch_next_alarm(&self, watcher: &Waker) -> Option<Instant> {
        let watcher = watcher.clone();
        let mut state = self.0.as_ref()?.state.lock();
        state.watcher = Some(watcher);
        state.alarms.next()
    }

    /// Moves a virtual clock to its next alarm.
    pub(crate) fn jump(&self) {
        self.change(|state| {
            let next = state.alarms.next().unwrap_or(state.now).max(state.now);
            match &state.source {
                Some(source) => source.advance_to(next),
                None => state.now = next,
            }
            state.read_source();
            state.alarms.take_due(state.now)
        });
    }

    /// Ends a virtual clock. A timer that outlives it fires at once, rather than never.
    pub(crate) fn stop(&self) {
        self.change(|state| {
            (state.watcher, state.source, state.has_stopped) = (None, None, true);
            state.alarms.take_all()
        });
    }

    /// Returns whether `change` gave any waker to wake.
    fn change(&self, change: impl FnOnce(&mut State) -> Vec<Waker>) -> bool {
        let Some(clock) = &self.0 else {
            return false;
        };
        let due = change(&mut clock.read());
        let is_any_due = !due.is_empty();
        wake_all(due);
        is_any_due
    }
}

/// What only a host with tokio needs.
#[cfg_attr(any(not(feature = "tokio"), shajara_shuttle), allow(dead_code))]
impl Clock {
    /// Returns a clock that follows a paused runtime's.
    pub(crate) fn of_paused_runtime(source: Box<dyn TimeSource>) -> Self {
        let clock = Self(Some(Virtual::new(MovedBy::PausedRuntime)));
        clock.follow(source);
        clock
    }

    /// Whether both are the same virtual clock.
    pub(crate) fn is(&self, other: &Self) -> bool {
        (self.0.as_ref().zip(other.0.as_ref())).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
    }

    /// Takes the time from `source`. Nothing may have read the clock yet.
    pub(crate) fn follow(&self, source: Box<dyn TimeSource>) {
        if let Some(clock) = &self.0 {
            let mut state = clock.state.lock();
            state.now = source.now().unwrap_or(state.now);
            state.source = Some(source);
        }
    }

    /// Keeps the time without the source from now on.
    pub(crate) fn stop_following(&self) {
        if let Some(clock) = &self.0 {
            clock.read().source = None;
        }
    }

    /// Wakes the alarms that the source has reached, and returns whether there were any.
    pub(crate) fn fire_due(&self) -> bool {
        self.change(|state| state.alarms.take_due(state.now))
    }

    /// Stops the clock, and has each of its trees dropped by force at its next poll.
    pub(crate) fn crash(&self) {
        if let Some(clock) = &self.0 {
            clock.has_crashed.store(true, Release);
        }
        self.stop();
    }
}

impl Virtual {
    fn new(moved_by: MovedBy) -> Arc<Self> {
        // The first stamp fixes their origin, which must come before the clock's first instant.
        Stamp::new(Instant::now());
        Arc::new(Self {
            moved_by,
            has_crashed: AtomicBool::new(false),
            state: Mutex::new(State {
                now: Instant::now(),
                source: None,
                alarms: Alarms::new(),
                watcher: None,
                has_stopped: false,
            }),
        })
    }

    /// Locks the state, and brings its time up to date.
    fn read(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.read_source();
        state
    }
}

impl State {
    fn read_source(&mut self) {
        if let Some(now) = self.source.as_ref().and_then(|source| source.now()) {
            self.now = self.now.max(now);
        }
    }
}
