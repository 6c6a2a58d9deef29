//! `sleep!`, `cede!` and `now!`.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use super::{Deadline, Due, TimerId};
use crate::raw::Cx;
use crate::schedule::Waiter;
use crate::schedule::turn::{self, Signals};
use crate::tree::{current, with_running};

/// `now!()`.
#[inline]
pub fn now(_: Cx<'_>) -> Instant {
    current(|tree| tree.state.borrow().clock.now())
}

/// `cede!()`.
#[inline]
pub fn cede(_: Cx<'_>) -> Sleep {
    Sleep(Wait::Turn { queued: false })
}

/// `sleep!(when)`.
#[inline]
pub fn sleep(_: Cx<'_>, when: impl Deadline) -> Sleep {
    Sleep::new(when)
}

/// A wait of the running process. Unlike a [`Timer`](super::Timer), it never leaves its frame.
pub struct Sleep(Wait);

enum Wait {
    Turn { queued: bool },
    Timer(TimerId),
    Forever,
}

impl Sleep {
    pub(crate) fn new(when: impl Deadline) -> Self {
        with_running(|state, key| {
            let now = state.clock.now();
            Self(match when.resolve(now) {
                None => Wait::Forever,
                Some(deadline) if deadline <= now => Wait::Turn { queued: false },
                Some(deadline) => {
                    Wait::Timer(state.timers.set(deadline, Due::Wake(Waiter::Process(key))))
                }
            })
        })
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        match self.0 {
            Wait::Turn { queued: true } => return Poll::Ready(()),
            Wait::Turn { queued: false } => {
                turn::raise(Signals::CEDED);
                self.0 = Wait::Turn { queued: true };
            }
            Wait::Timer(id) => {
                if with_running(|state, _| state.timers.fired_until >= Some(id.deadline)) {
                    self.0 = Wait::Turn { queued: true };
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
        if let Wait::Timer(id) = self.0 {
            with_running(|state, _| state.timers.discard(id));
        }
    }
}
