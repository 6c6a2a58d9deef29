//! `timer!`: a deadline as a plain future.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use crate::base::sync::{Arc, Mutex};
use crate::kernel::{Clock, Cx, Deadline, TreeHandle, Waiter, budgeted, running};
use crate::sys::{Instant, TimerId};

/// A future that is ready at a deadline on its tree's clock. `timer!` makes one.
///
/// It is `Unpin`, works in any crate's `select!` and on any thread, and stays ready until it is
/// reset. On a virtual clock whose run has ended, it is ready at once.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let start = now!();
/// let mut timer = timer!(1s);
/// (&mut timer).await;
/// timer.reset(std::time::Duration::from_secs(2));
/// timer.await;
/// assert_eq!((now!() - start).as_secs(), 3);
/// # Ok(())
/// # })).unwrap();
/// ```
#[must_use = "a timer does nothing unless it is awaited; `sleep!` waits in place"]
pub struct Timer {
    pub(super) source: TimerSource,
    setting: Mutex<Setting>,
}

/// Where a timer gets its time.
#[derive(Clone)]
pub(super) struct TimerSource {
    pub(super) clock: Clock,
    pub(super) tree: Arc<TreeHandle>,
}

#[derive(Default)]
struct Setting {
    /// `None` is never.
    deadline: Option<Instant>,
    /// Its place among the timers of its tree, which decides ties.
    place: Option<TimerId>,
    armed: Option<(Armed, Waiter)>,
}

#[derive(Clone, Copy)]
enum Armed {
    InTree(TimerId),
    /// It was polled away from its tree.
    AsAlarm(TimerId),
}

/// `timer!(when)`.
pub fn timer(_: Cx<'_>, when: impl Deadline) -> Timer {
    let source = TimerSource::current();
    let deadline = when.resolve(source.clock.now());
    source.timer(deadline)
}

impl TimerSource {
    pub(super) fn current() -> Self {
        let (clock, tree) = (running::clock(), running::tree());
        Self { clock, tree }
    }

    pub(super) fn timer(self, deadline: Option<Instant>) -> Timer {
        let setting = Mutex::new(self.setting(deadline));
        Timer {
            source: self,
            setting,
        }
    }

    fn setting(&self, deadline: Option<Instant>) -> Setting {
        Setting {
            deadline,
            place: deadline.and_then(|deadline| self.tree.reserve_timer(deadline)),
            armed: None,
        }
    }

    /// Gives who was waiting.
    fn disarm(&self, armed: Option<(Armed, Waiter)>) -> Option<Waiter> {
        let (armed, waiter) = armed?;
        match armed {
            Armed::AsAlarm(id) => self.clock.unset_alarm(id),
            Armed::InTree(id) => self.tree.unset_timer(id),
        }
        Some(waiter)
    }

    fn poll(&self, setting: &mut Setting, context: &Context<'_>) -> Poll<()> {
        let was_in_tree = matches!(setting.armed, Some((Armed::InTree(_), _)));
        self.disarm(setting.armed.take());
        let Some(deadline) = setting.deadline else {
            return Poll::Pending;
        };
        if self.clock.now() >= deadline {
            return Poll::Ready(());
        }
        let waiter = Waiter::new(context, &self.tree);
        setting.place = setting.place.or_else(|| self.tree.reserve_timer(deadline));
        let armed = match setting
            .place
            .filter(|&id| self.tree.set_timer(id, waiter.clone()))
        {
            Some(id) => Armed::InTree(id),
            None => {
                // The tree may yet act on a message to drop that place, so it is not used again.
                setting.place.take_if(|_| was_in_tree);
                let alarm = self.clock.set_alarm(deadline, context.waker().clone());
                let Some(id) = alarm.unwrap_or_else(|refusal| panic!("{refusal}")) else {
                    return Poll::Ready(());
                };
                // A virtual clock jumps only when a tree looks at it.
                self.clock.wake_root();
                Armed::AsAlarm(id)
            }
        };
        setting.armed = Some((armed, waiter));
        Poll::Pending
    }
}

impl Timer {
    /// Moves the deadline, whether or not it has passed.
    pub fn reset(&self, when: impl Deadline) {
        let source = &self.source;
        let setting = source.setting(when.resolve(source.clock.now()));
        let previous = std::mem::replace(&mut *self.setting.lock(), setting);
        let running = source.tree.running_process();
        match source.disarm(previous.armed) {
            // It will poll the timer before it waits for it.
            Some(Waiter::Process(waiter)) if Some(waiter) == running => {}
            Some(waiter) => waiter.wake(&source.tree),
            None => {}
        }
    }

    /// Has `waker` woken at the deadline, and at no other time. Says whether that is still to come.
    pub(crate) fn notify(&self, waker: &Waker) -> bool {
        let context = Context::from_waker(waker);
        self.source
            .poll(&mut self.setting.lock(), &context)
            .is_pending()
    }

    /// When it is due, or `None` if that is too far off for an `Instant`.
    pub fn deadline(&self) -> Option<Instant> {
        self.setting.lock().deadline
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { source, setting } = self.get_mut();
        budgeted(context, || source.poll(setting.get_mut(), context))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.source.disarm(self.setting.get_mut().armed.take());
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer")
            .field("deadline", &self.deadline())
            .finish()
    }
}
