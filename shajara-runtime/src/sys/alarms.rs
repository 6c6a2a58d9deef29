//! Alarms, which are wakers with deadlines, and the timer thread that wakes them on the real clock.
//!
//! With this thread, shajara's timers need nothing from the executor. The thread starts with the
//! first alarm, and never wakes a waker while it holds the lock.

use std::collections::BTreeMap;
use std::io;
use std::task::Waker;
use std::time::Duration;

use super::Instant;
use super::pool::spawn_thread;
use crate::base::sync::{Condvar, Mutex};
use crate::error::call_out;

/// The longest that the thread sleeps at a time.
const MAX_SLEEP: Duration = Duration::from_secs(3600);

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
        let serial = self.serial;
        let id = TimerId { deadline, serial };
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
        let last_due = TimerId {
            deadline: now,
            serial: u64::MAX,
        };
        let due = self.sorted.extract_if(..=last_due, |_, _| true);
        due.map(|(_, waker)| waker).collect()
    }

    pub(crate) fn take_all(&mut self) -> Vec<Waker> {
        std::mem::take(&mut self.sorted).into_values().collect()
    }
}

pub(crate) fn wake_all(wakers: Vec<Waker>) {
    for waker in wakers {
        call_out(|| waker.wake());
    }
}

struct Real {
    alarms: Alarms,
    /// When the timer thread will next wake, if it is asleep and has not been notified.
    asleep_until: Option<Instant>,
    started: bool,
}

static REAL: Mutex<Real> = Mutex::new(Real {
    alarms: Alarms::new(),
    asleep_until: None,
    started: false,
});
static EARLIER_ALARM: Condvar = Condvar::new();

/// Sets an alarm on the real clock. Fails if the timer thread is not running and cannot be started.
pub(crate) fn set_real_alarm(deadline: Instant, waker: Waker) -> io::Result<TimerId> {
    let mut real = REAL.lock();
    if !real.started {
        spawn_thread("shajara-timer", run_timer_thread)?;
        real.started = true;
    }
    // Only an alarm that is due before the thread wakes notifies it. So setting and removing a
    // timeout usually costs no system call.
    if real.asleep_until.is_some_and(|until| deadline < until) {
        real.asleep_until = None;
        EARLIER_ALARM.notify_one();
    }
    Ok(real.alarms.set(deadline, waker))
}

pub(crate) fn unset_real_alarm(id: TimerId) -> Option<Waker> {
    REAL.lock().alarms.unset(id)
}

fn run_timer_thread() {
    let mut latest = None;
    loop {
        let mut real = REAL.lock();
        let now = Instant::now();
        let due = real.alarms.take_due(now);
        if due.is_empty() {
            // With no alarm left, keep the last wake-up time. The next alarm will probably be later
            // than that, and so need no notification.
            latest = real.alarms.next().or(latest.filter(|&latest| latest > now));
            let sleep = latest.map_or(MAX_SLEEP, |next| (next - now).min(MAX_SLEEP));
            real.asleep_until = Some(now + sleep);
            EARLIER_ALARM.wait(real, sleep).0.asleep_until = None;
        } else {
            drop(real);
            wake_all(due);
        }
    }
}
