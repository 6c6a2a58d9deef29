//! A wait of the running process, for a deadline or for its next place in the queue.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::Deadline;
use super::timers::{TimerAction, Timers};
use crate::kernel::task::ProcessKey;
use crate::kernel::tree::current::if_thin;
use crate::kernel::tree::schedule::{PollFlags, Waiter, poll_flags};
use crate::kernel::tree::thin::Base;
use crate::kernel::tree::{is_thin, with_process};
use crate::sys::TimerId;

/// A wait of the running process. Unlike a [`Timer`](crate::Timer), it never leaves its frame.
pub struct Sleep(Wait);

enum Wait {
    Queue { queued: bool },
    Timer(TimerId),
    Forever,
}

impl Sleep {
    /// Goes to the back of the queue.
    pub(crate) const CEDE: Self = Self(Wait::Queue { queued: false });

    pub(crate) fn new(when: impl Deadline) -> Self {
        Base::of_running(|base| {
            let now = base.now();
            Self(match when.resolve(now) {
                None => Wait::Forever,
                Some(deadline) if deadline <= now => Wait::Queue { queued: false },
                Some(deadline) => Wait::Timer(set(base.reserve_timer(deadline))),
            })
        })
    }
}

/// Has the timer wake the running frame. A thin one is promoted when it is due.
fn set(timer: TimerId) -> TimerId {
    if if_thin(|thin| thin.try_begin_sleep(timer)) != Some(true) {
        let wake = |process| TimerAction::Wake(Waiter::Process(process));
        with_timers(|timers, key| timers.insert(timer, wake(key)));
    }
    timer
}

#[inline(always)]
fn with_timers<R>(change: impl FnOnce(&mut Timers, ProcessKey) -> R) -> R {
    with_process(|tree| change(&mut tree.state.borrow_mut().timers, tree.running.get()))
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        match self.0 {
            Wait::Queue { queued: true } => return Poll::Ready(()),
            Wait::Queue { queued: false } => {
                poll_flags::raise(PollFlags::CEDED);
                self.0 = Wait::Queue { queued: true };
            }
            Wait::Timer(id) => {
                if !is_thin() && with_timers(|timers, _| timers.fired_until >= Some(id.deadline)) {
                    self.0 = Wait::Queue { queued: true };
                    return Poll::Ready(());
                }
            }
            Wait::Forever => {}
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if let Wait::Timer(id) = self.0
            && if_thin(|thin| thin.end_sleep()).is_none()
        {
            with_timers(|timers, _| timers.discard(id));
        }
    }
}
