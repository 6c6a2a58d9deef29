//! The real clock, and the virtual one that trees share across `parallel!`.

use std::io;
use std::task::Waker;

use crate::base::sync::{Arc, Mutex};
use crate::sys::{Alarms, Instant, TimerId, set_real_alarm, unset_real_alarm, wake_all};

#[derive(Clone)]
pub(crate) struct Clock {
    simulated: Option<Arc<Mutex<Simulated>>>,
}

struct Simulated {
    now: Instant,
    alarms: Alarms,
    /// Wakes the root tree. Once the run has ended there is none, and the clock has stopped.
    root_waker: Option<Waker>,
}

impl Clock {
    pub(crate) fn new(is_virtual: bool) -> Self {
        let simulated = || Simulated {
            now: Instant::now(),
            alarms: Alarms::new(),
            root_waker: None,
        };
        let simulated = is_virtual.then(|| Arc::new(Mutex::new(simulated())));
        Self { simulated }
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

    /// Sets an alarm that wakes `waker` at `deadline`. Returns `None`, and sets nothing, if a
    /// virtual clock is past the deadline or has stopped.
    pub(crate) fn set_alarm(&self, deadline: Instant, waker: Waker) -> io::Result<Option<TimerId>> {
        let Some(simulated) = &self.simulated else {
            return set_real_alarm(deadline, waker).map(Some);
        };
        let mut simulated = simulated.lock();
        let moving = simulated.root_waker.is_some() && simulated.now < deadline;
        Ok(moving.then(|| simulated.alarms.set(deadline, waker)))
    }

    pub(crate) fn unset_alarm(&self, id: TimerId) {
        let waker = match &self.simulated {
            None => unset_real_alarm(id),
            Some(simulated) => simulated.lock().alarms.unset(id),
        };
        drop(waker);
    }

    /// Starts a virtual clock. `root_waker` wakes the tree that moves it.
    pub(crate) fn start(&self, root_waker: Waker) {
        if let Some(simulated) = &self.simulated {
            simulated.lock().root_waker = Some(root_waker);
        }
    }

    /// Wakes the root tree to check a virtual clock.
    pub(crate) fn wake_root(&self) {
        self.change(|simulated| Vec::from_iter(simulated.root_waker.clone()));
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
            simulated.root_waker = None;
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
