//! The timer thread, which wakes alarms on the real clock.
//!
//! With this thread, shajara's timers need nothing from the executor. The thread starts with the
//! first alarm, and never wakes a waker while it holds a lock. Each core has alarms of its own.

use std::io;
use std::sync::LazyLock;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::pool::spawn_thread;
use crate::base::sharded::Sharded;
use crate::base::sync::{AtomicU64, Condvar, Mutex, Ordering::SeqCst};
use crate::sys::{Alarms, TimerId, wake_all};

/// The thread wakes only at multiples of this, as tokio's timers do, so that one wake-up serves many alarms.
const TICK_NANOS: u64 = 1_000_000;

/// The longest that the thread sleeps at a time.
const MAX_SLEEP: Duration = Duration::from_secs(3600);

struct RealAlarms {
    shards: Sharded<Mutex<Alarms>>,
    epoch: Instant,
    /// When the timer thread will next wake, in nanoseconds after `epoch`. It is 0 while the thread
    /// is awake, and the maximum until the thread has started.
    wakes_at: AtomicU64,
}

static REAL: LazyLock<RealAlarms> = LazyLock::new(|| RealAlarms {
    shards: Sharded::new(|index| Mutex::new(Alarms::of_shard(index))),
    epoch: Instant::now(),
    wakes_at: AtomicU64::new(u64::MAX),
});

/// Whether the timer thread has been told of an earlier alarm. It is `None` until that has started.
static IS_NOTIFIED: Mutex<Option<bool>> = Mutex::new(None);
static EARLIER_ALARM: Condvar = Condvar::new();

impl RealAlarms {
    /// The first tick that is not before `instant`, in nanoseconds after `epoch`.
    fn tick_of(&self, instant: Instant) -> u64 {
        let since = instant.saturating_duration_since(self.epoch).as_nanos();
        (since.min((u64::MAX / 2).into()) as u64).next_multiple_of(TICK_NANOS)
    }

    fn next(&self) -> Option<Instant> {
        self.shards.iter().filter_map(|it| it.lock().next()).min()
    }
}

/// Sets an alarm on the real clock. Fails if the timer thread is not running and cannot be started.
pub(crate) fn set_real_alarm(deadline: Instant, waker: Waker) -> io::Result<TimerId> {
    let id = REAL.shards.local().lock().set(deadline, waker);
    // Only an alarm that is due before the thread wakes notifies it. So setting and removing a
    // timeout usually costs no system call, and no lock that cores share.
    if REAL.tick_of(deadline) < REAL.wakes_at.load(SeqCst) {
        notify_timer_thread().inspect_err(|_| drop(unset_real_alarm(id)))?;
    }
    Ok(id)
}

pub(crate) fn unset_real_alarm(id: TimerId) -> Option<Waker> {
    REAL.shards.get(id.serial as usize).lock().unset(id)
}

fn notify_timer_thread() -> io::Result<()> {
    let mut is_notified = IS_NOTIFIED.lock();
    if is_notified.is_none() {
        spawn_thread("shajara-timer", None, run_timer_thread)?;
    }
    if is_notified.replace(true) == Some(false) {
        EARLIER_ALARM.notify_one();
    }
    Ok(())
}

fn run_timer_thread() {
    let mut latest = None;
    loop {
        REAL.wakes_at.store(0, SeqCst);
        let now = Instant::now();
        for shard in REAL.shards.iter() {
            let due = shard.lock().take_due(now);
            wake_all(due);
        }
        // With no alarm left, keep the last wake-up time. The next alarm will probably be later than
        // that, and so need no notification.
        latest = REAL.next().or(latest.filter(|&latest| latest > now));
        let until = latest.map_or(now + MAX_SLEEP, |next| next.min(now + MAX_SLEEP));
        let tick = REAL.tick_of(until);
        REAL.wakes_at.store(tick, SeqCst);
        // An alarm that was set before that store has notified nobody.
        if REAL.next().is_none_or(|next| REAL.tick_of(next) >= tick) {
            let mut is_notified = IS_NOTIFIED.lock();
            let sleep = Duration::from_nanos(tick).saturating_sub(REAL.epoch.elapsed());
            if *is_notified == Some(false) && !sleep.is_zero() {
                is_notified = EARLIER_ALARM.wait(is_notified, sleep).0;
            }
            *is_notified = Some(false);
        }
    }
}
