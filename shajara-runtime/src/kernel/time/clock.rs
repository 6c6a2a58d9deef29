//! The real clock, and the virtual one that the trees of a run share.

use std::io;
use std::task::Waker;
use std::time::Duration;

use super::Stamp;
use crate::base::sync::{Arc, Mutex};
use crate::sys::{Alarms, Instant, TimerId, set_real_alarm, unset_real_alarm, wake_all};

/// The default is the real clock.
#[derive(Clone, Default)]
pub(crate) struct Clock {
    simulated: Option<Arc<Mutex<Simulated>>>,
}

struct Simulated {
    now: Instant,
    alarms: Alarms,
    /// The run that moves the clock, while it waits for an alarm to move it to.
    run: Option<Waker>,
    has_stopped: bool,
}

impl Clock {
    pub(crate) fn new(is_virtual: bool) -> Self {
        // The first stamp fixes their origin, which must come before a virtual clock's first instant.
        Stamp::new(Instant::now());
        let simulated = || Simulated {
            now: Instant::now(),
            alarms: Alarms::new(),
            run: None,
            has_stopped: false,
        };
        let simulated = is_virtual.then(|| Arc::new(Mutex::new(simulated())));
        Self { simulated }
    }

    pub(crate) fn is_virtual(&self) -> bool {
        self.simulated.is_some()
    }

    /// Whether this is the virtual clock of a run that has ended.
    pub(crate) fn has_stopped(&self) -> bool {
        (self.simulated.as_ref()).is_some_and(|simulated| simulated.lock().has_stopped)
    }

    #[inline]
    pub(crate) fn now(&self) -> Instant {
        match &self.simulated {
            None => Instant::now(),
            Some(simulated) => simulated.lock().now,
        }
    }

    /// Sets an alarm that wakes `waker` at `deadline`. Returns `None`, and sets nothing, if a
    /// virtual clock has reached the deadline, which one that has stopped does at once.
    pub(crate) fn set_alarm(&self, deadline: Instant, waker: Waker) -> io::Result<Option<TimerId>> {
        let Some(simulated) = &self.simulated else {
            return set_real_alarm(deadline, waker).map(Some);
        };
        let mut simulated = simulated.lock();
        if simulated.has_stopped || simulated.now >= deadline {
            simulated.now = simulated.now.max(deadline);
            return Ok(None);
        }
        let (id, run) = (simulated.alarms.set(deadline, waker), simulated.run.take());
        drop(simulated);
        run.into_iter().for_each(Waker::wake);
        Ok(Some(id))
    }

    pub(crate) fn unset_alarm(&self, id: TimerId) {
        let waker = match &self.simulated {
            None => unset_real_alarm(id),
            Some(simulated) => simulated.lock().alarms.unset(id),
        };
        drop(waker);
    }

    /// How far a virtual clock has to jump. If it has nowhere to go, the next alarm that is set wakes `run`.
    pub(crate) fn next_jump(&self, run: &Waker) -> Option<Duration> {
        let mut simulated = self.simulated.as_ref()?.lock();
        let next = simulated.alarms.next();
        simulated.run = next.is_none().then(|| run.clone());
        Some(next? - simulated.now)
    }

    /// Moves a virtual clock to its next alarm.
    pub(crate) fn jump(&self) {
        self.change(|simulated| {
            simulated.now = simulated.alarms.next().unwrap_or(simulated.now);
            simulated.alarms.take_due(simulated.now)
        });
    }

    /// Ends a virtual clock. A timer that outlives it fires at once, rather than never.
    pub(crate) fn stop(&self) {
        self.change(|simulated| {
            (simulated.run, simulated.has_stopped) = (None, true);
            simulated.alarms.take_all()
        });
    }

    fn change(&self, change: impl FnOnce(&mut Simulated) -> Vec<Waker>) {
        if let Some(simulated) = &self.simulated {
            let due = change(&mut simulated.lock());
            wake_all(due);
        }
    }
}
