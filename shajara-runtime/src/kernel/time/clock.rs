//! The real clock, and the virtual one that trees share across `parallel!`.

use std::io;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::TimerId;
use super::alarms::{self, Alarms, wake_all};
use crate::sync::{Arc, Mutex};

#[derive(Clone)]
pub(crate) struct Clock {
    origin: Instant,
    simulated: Option<Arc<Mutex<Simulated>>>,
}

struct Simulated {
    now: Instant,
    alarms: Alarms,
    /// Wakes the root tree. Once the run has ended there is none, and the clock has stopped.
    keeper: Option<Waker>,
}

impl Clock {
    pub(crate) fn new(is_virtual: bool) -> Self {
        let origin = Instant::now();
        let simulated = || Simulated {
            now: origin,
            alarms: Alarms::new(),
            keeper: None,
        };
        let simulated = is_virtual.then(|| Arc::new(Mutex::new(simulated())));
        Self { origin, simulated }
    }

    pub(crate) fn is_virtual(&self) -> bool {
        self.simulated.is_some()
    }

    #[inline]
    pub(crate) fn now(&self) -> Instant {
        match &self.simulated {
            None => Instant::now(),
            Some(simulated) => simulated.lock().now,
        }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.now() - self.origin
    }

    /// Gives `None`, and sets nothing, if there is no point in waiting: a virtual clock is past the
    /// deadline, or has stopped.
    pub(crate) fn set_alarm(&self, deadline: Instant, waker: Waker) -> io::Result<Option<TimerId>> {
        let Some(simulated) = &self.simulated else {
            return alarms::set_real(deadline, waker).map(Some);
        };
        let mut simulated = simulated.lock();
        let moving = simulated.keeper.is_some() && simulated.now < deadline;
        Ok(moving.then(|| simulated.alarms.set(deadline, waker)))
    }

    pub(crate) fn unset_alarm(&self, id: TimerId) {
        let waker = match &self.simulated {
            None => alarms::unset_real(id),
            Some(simulated) => simulated.lock().alarms.unset(id),
        };
        drop(waker);
    }

    /// Starts a virtual clock, which `keeper` wakes a tree to look after.
    pub(crate) fn start(&self, keeper: Waker) {
        if let Some(simulated) = &self.simulated {
            simulated.lock().keeper = Some(keeper);
        }
    }

    /// Has the root tree look at a virtual clock.
    pub(super) fn nudge(&self) {
        self.change(|simulated| Vec::from_iter(simulated.keeper.clone()));
    }

    /// Whether this is a virtual clock with somewhere to jump to.
    pub(crate) fn can_jump(&self) -> bool {
        self.simulated
            .as_ref()
            .is_some_and(|simulated| simulated.lock().alarms.next().is_some())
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
            simulated.keeper = None;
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
