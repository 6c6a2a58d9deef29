//! `timer!`: a deadline as a plain future.
//!
//! A timer polled in its own tree is registered with the tree's timers. Polled anywhere else, it
//! sets an alarm on the clock. Every poll cancels the previous registration first.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use crate::base::sync::{Arc, Mutex};
use crate::kernel::{Cx, Deadline, TreeHandle, Waiter, budgeted, running};
use crate::shared::Clock;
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
    source: TimerSource,
    setting: Mutex<Setting>,
}

/// The clock and the tree that a timer belongs to.
#[derive(Clone)]
pub(super) struct TimerSource {
    pub(super) clock: Clock,
    pub(super) tree: Arc<TreeHandle>,
}

#[derive(Default)]
struct Setting {
    /// `None` means never.
    deadline: Option<Instant>,
    /// The timer's reserved id among its tree's timers, which orders equal deadlines.
    reserved: Option<TimerId>,
    armed: Option<(Armed, Waiter)>,
}

#[derive(Clone, Copy)]
enum Armed {
    InTree(TimerId),
    /// The timer was polled outside its tree, so it is an alarm on the clock.
    AsAlarm(TimerId),
}

/// Implements `timer!(when)`.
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
            reserved: deadline.and_then(|deadline| self.tree.reserve_timer(deadline)),
            armed: None,
        }
    }

    /// Cancels a timer's registration, and returns its waiter.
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
        let is_held = || match setting.armed {
            Some((Armed::InTree(id), Waiter::Process(process))) => {
                self.tree.holds_timer(id, process)
            }
            _ => false,
        };
        let is_due = (setting.deadline).is_some_and(|it| self.clock.now() >= it && !is_held());
        self.disarm(setting.armed.take());
        let Some(deadline) = setting.deadline else {
            return Poll::Pending;
        };
        if is_due {
            return Poll::Ready(());
        }
        let waiter = Waiter::new(context, &self.tree);
        setting.reserved = setting
            .reserved
            .or_else(|| self.tree.reserve_timer(deadline));
        let armed = match setting
            .reserved
            .filter(|&id| self.tree.set_timer(id, waiter.clone()))
        {
            Some(id) => Armed::InTree(id),
            None => {
                // A request to unset the old id may still be on its way to the tree, so the id must
                // not be reused.
                setting.reserved.take_if(|_| was_in_tree);
                let alarm = self.clock.set_alarm(deadline, context.waker().clone());
                let Some(id) = alarm.unwrap_or_else(|refusal| panic!("{refusal}")) else {
                    return Poll::Ready(());
                };
                Armed::AsAlarm(id)
            }
        };
        setting.armed = Some((armed, waiter));
        Poll::Pending
    }
}

impl Timer {
    /// Makes a timer that belongs to no tree.
    pub(crate) fn on(clock: Clock, when: impl Deadline) -> Self {
        let (deadline, tree) = (when.resolve(clock.now()), Arc::default());
        TimerSource { clock, tree }.timer(deadline)
    }

    /// Moves the deadline, whether or not it has passed.
    pub fn reset(&self, when: impl Deadline) {
        let source = &self.source;
        let setting = source.setting(when.resolve(source.clock.now()));
        let previous = std::mem::replace(&mut *self.setting.lock(), setting);
        let running = source.tree.running_process();
        match source.disarm(previous.armed) {
            // The waiter is the running process, which will poll the timer again before it
            // suspends.
            Some(Waiter::Process(waiter)) if Some(waiter) == running => {}
            Some(waiter) => waiter.wake(&source.tree),
            None => {}
        }
    }

    /// Registers `waker` to be woken at the deadline, and at no other time. Returns whether the
    /// deadline is still ahead.
    pub(crate) fn notify(&self, waker: &Waker) -> bool {
        let context = Context::from_waker(waker);
        self.source
            .poll(&mut self.setting.lock(), &context)
            .is_pending()
    }

    /// Returns the deadline, or `None` if it is too far off for an `Instant`.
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
