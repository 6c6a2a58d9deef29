//! Holds the virtual clock back while a socket or tokio's blocking pool may be about to answer (rule 6).
//!
//! The kernel knows which waits are worth it. This adds whether there is anything outside that could end
//! them, so that beside nothing but channels and locks the clock never waits.

use std::path::PathBuf;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::base::sync::{Arc, Mutex};
use crate::host::supervisor::RealAlarm;
use crate::kernel::Outside;
use crate::sys::syscalls::{self, Poller};
use crate::sys::{Instant, set_real_alarm};

/// The least that the clock waits in all before a jump, however near its next alarm is.
const LEAST: Duration = Duration::from_millis(280);
/// How often to look again at what could answer.
const RECHECK: Duration = Duration::from_millis(5);
/// How long the run's thread gets to park, so that its poller can be seen.
const PARKING: Duration = Duration::from_micros(200);

pub(in crate::host) struct Patience {
    outside: Arc<Outside>,
    /// Says whether tokio's blocking pool has a thread.
    has_blocking_threads: Box<dyn Fn() -> bool>,
    poller: Arc<Mutex<Option<Poller>>>,
    /// When the clock was first held back from this jump, and whether anything could have answered.
    since: Option<Instant>,
    has_waited: bool,
    alarm: RealAlarm,
}

impl Patience {
    pub(super) fn new(outside: Arc<Outside>, has_blocking_threads: Box<dyn Fn() -> bool>) -> Self {
        Self {
            outside,
            has_blocking_threads,
            poller: Arc::default(),
            since: None,
            has_waited: false,
            alarm: RealAlarm::default(),
        }
    }

    /// Returns whether the clock must wait before it jumps by `distance`. If so, `run` will be woken.
    pub(in crate::host) fn holds(&mut self, distance: Duration, run: &Waker) -> bool {
        let now = Instant::now();
        // However busy the outside is, virtual time is never much slower than real time.
        let is_overdue = now - *self.since.get_or_insert(now) > distance.max(LEAST);
        let until = self
            .outside
            .expected_until()
            .filter(|&until| until > now && !is_overdue);
        let holds = until.is_some_and(|until| self.wait_until(until.min(now + RECHECK), run));
        if !holds {
            self.outside.note_jump(std::mem::take(&mut self.has_waited));
            self.since = None;
        }
        holds
    }

    fn wait_until(&mut self, until: Instant, run: &Waker) -> bool {
        if !(self.has_blocking_threads)() {
            let poller = *self.poller.lock();
            let Some(poller) = poller else {
                let look = Look(syscalls::this_thread(), self.poller.clone(), run.clone());
                return set_real_alarm(Instant::now() + PARKING, Arc::new(look).into()).is_ok();
            };
            if !poller.has_sources() {
                return false;
            }
        }
        self.has_waited = true;
        self.alarm.set(until, run).is_ok()
    }
}

/// Finds the poller of the run's thread, from the timer thread, and then wakes the run.
struct Look(Option<PathBuf>, Arc<Mutex<Option<Poller>>>, Waker);

impl Wake for Look {
    fn wake(self: Arc<Self>) {
        if let Some(poller) = Poller::of(self.0.as_deref()) {
            self.1.lock().get_or_insert(poller);
        }
        self.2.wake_by_ref();
    }
}
