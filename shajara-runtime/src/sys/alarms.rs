//! Wakers to be woken at deadlines, and the thread that does so on the real clock.
//!
//! The thread is why shajara's timers need nothing from the host. It starts with the first alarm.

use std::collections::BTreeMap;
use std::io;
use std::task::Waker;
use std::time::Duration;

use super::Instant;
use super::pool::spawn_thread;
use crate::base::sync::{Condvar, Mutex};
use crate::error::call_out;

/// The longest that the thread sleeps at a time.
const NAP: Duration = Duration::from_secs(3600);

/// A deadline, and a serial number that orders timers with the same deadline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimerId {
    pub(crate) deadline: Instant,
    pub(crate) serial: u64,
}

pub(crate) struct Alarms {
    sorted: BTreeMap<TimerId, Waker>,
    serial: u64,
}

impl Alarms {
    pub(crate) const fn new() -> Self {
        Self {
            sorted: BTreeMap::new(),
            serial: 0,
        }
    }

    pub(crate) fn set(&mut self, deadline: Instant, waker: Waker) -> TimerId {
        self.serial += 1;
        let id = TimerId {
            deadline,
            serial: self.serial,
        };
        self.sorted.insert(id, waker);
        id
    }

    pub(crate) fn unset(&mut self, id: TimerId) -> Option<Waker> {
        self.sorted.remove(&id)
    }

    pub(crate) fn next(&self) -> Option<Instant> {
        self.sorted.first_key_value().map(|(id, _)| id.deadline)
    }

    pub(crate) fn take_due(&mut self, now: Instant) -> Vec<Waker> {
        let due = self.sorted.extract_if(
            ..=TimerId {
                deadline: now,
                serial: u64::MAX,
            },
            |_, _| true,
        );
        due.map(|(_, waker)| waker).collect()
    }

    pub(crate) fn take_all(&mut self) -> Vec<Waker> {
        std::mem::take(&mut self.sorted).into_values().collect()
    }
}

pub(crate) fn wake_all(wakers: Vec<Waker>) {
    wakers
        .into_iter()
        .for_each(|waker| call_out(|| waker.wake()));
}

struct Real {
    alarms: Alarms,
    /// When the thread will next look, if it is asleep.
    asleep_until: Option<Instant>,
    started: bool,
}

static REAL: Mutex<Real> = Mutex::new(Real {
    alarms: Alarms::new(),
    asleep_until: None,
    started: false,
});
static EARLIER: Condvar = Condvar::new();

/// Fails if the thread has yet to start, and the system refuses it.
pub(crate) fn set_real_alarm(deadline: Instant, waker: Waker) -> io::Result<TimerId> {
    let mut real = REAL.lock();
    if !real.started {
        spawn_thread("shajara-timer", keep_time)?;
        real.started = true;
    }
    // The thread is not told of a later alarm or a removed one, so a timeout costs no system call.
    if real
        .asleep_until
        .take_if(|until| deadline < *until)
        .is_some()
    {
        EARLIER.notify_one();
    }
    Ok(real.alarms.set(deadline, waker))
}

pub(crate) fn unset_real_alarm(id: TimerId) -> Option<Waker> {
    REAL.lock().alarms.unset(id)
}

fn keep_time() {
    let mut latest = None;
    loop {
        let mut real = REAL.lock();
        let now = Instant::now();
        let due = real.alarms.take_due(now);
        if due.is_empty() {
            // With no alarm left, it keeps the last appointment, for the next alarm to come after.
            latest = real.alarms.next().or(latest.filter(|&latest| latest > now));
            let nap = latest.map_or(NAP, |next| (next - now).min(NAP));
            real.asleep_until = Some(now + nap);
            EARLIER.wait(real, nap).0.asleep_until = None;
        } else {
            drop(real);
            wake_all(due);
        }
    }
}
