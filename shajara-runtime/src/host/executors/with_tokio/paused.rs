//! The clock of a tokio runtime that someone else has paused, as `start_paused` and turmoil do (rule 46).
//!
//! One task on each such runtime keeps a tokio timer for the clock's earliest alarm, and holds the clock while
//! shajara's threads work. When that task is dropped, the runtime is gone.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use tokio::runtime::{Handle, Id};

use super::RuntimeHandle;
use super::clock::{ClockHold, TokioClock, paused_runtime};
use crate::base::sync::Arc;
use crate::shared::{Clock, IdleTracker, Idleness};

/// The longest sleep that is asked of tokio, which overflows near the end of time.
const LONGEST_SLEEP: Duration = Duration::from_secs(365 * 24 * 3600);

type Paused = (Clock, Arc<IdleTracker>);

static CLOCKS: Mutex<Vec<(Id, Paused)>> = Mutex::new(Vec::new());

fn clocks() -> MutexGuard<'static, Vec<(Id, Paused)>> {
    CLOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the clock of this thread's runtime, and what holds it, if that clock is paused.
#[inline]
pub(crate) fn current() -> Option<Paused> {
    paused_runtime().map(|runtime| of(&runtime))
}

#[cold]
fn of(runtime: &Handle) -> Paused {
    let (id, mut clocks) = (runtime.id(), clocks());
    if let Some((_, paused)) = clocks.iter().find(|(known, _)| *known == id) {
        return paused.clone();
    }
    let clock = Clock::of_paused_runtime(Box::new(TokioClock(id)));
    let paused = (clock, IdleTracker::of_paused_runtime());
    clocks.push((id, paused.clone()));
    drop(clocks);
    runtime.spawn(serve(paused.clone(), CrashOnDrop(id)));
    paused
}

async fn serve((clock, tracker): Paused, _runtime: CrashOnDrop) {
    let (mut sleep, mut hold) = (pin!(None::<tokio::time::Sleep>), None);
    poll_fn(|context| {
        loop {
            clock.fire_due();
            // A thread sets its alarm before it stops being busy, so the alarms are read second.
            let is_busy = tracker.check(context.waker()) == Idleness::Busy;
            if is_busy {
                hold.get_or_insert_with(ClockHold::new);
            }
            let furthest = || tokio::time::Instant::now() + LONGEST_SLEEP;
            let alarm = clock.watch_next_alarm(context.waker());
            sleep.set(alarm.map(|alarm| tokio::time::sleep_until(furthest().min(alarm.into()))));
            let sleep = sleep.as_mut().as_pin_mut();
            if sleep.is_none_or(|sleep| sleep.poll(context).is_pending()) {
                hold.take_if(|_| !is_busy);
                return Poll::Pending;
            }
        }
    })
    .await
}

struct CrashOnDrop(Id);

impl Drop for CrashOnDrop {
    fn drop(&mut self) {
        crash_where(|id| id == self.0);
    }
}

/// Says that a runtime is shutting down. It drops its tasks in any order, so another may be the first to know.
pub(crate) fn crash(runtime: &RuntimeHandle) {
    crash_where(|id| id == runtime.id());
}

/// Gives up on every paused runtime, since nothing will move their clocks while the program ends.
pub(crate) fn crash_all() {
    crash_where(|_| true);
}

fn crash_where(is_gone: impl Fn(Id) -> bool) {
    let gone = Vec::from_iter(clocks().extract_if(.., |(id, _)| is_gone(*id)));
    for (_, (clock, _)) in gone {
        clock.crash();
    }
}
