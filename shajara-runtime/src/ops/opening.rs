//! Where a process that was cancelled before its first turn stops (rule 9).
//!
//! The tree resumes such a process with [`Signals::UNSTARTED`] raised, if its frame has opening
//! `defer!`s. The frame runs as far as the last of those, and then unwinds as if it had been
//! cancelled at a suspension there.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::Routine;
use crate::raw::{Call, Cx};
use crate::schedule::turn::{self, Signals};

/// Follows the last opening `defer!` of a frame. It is ready at once, unless the process must stop.
#[inline]
pub fn opened() -> Opened {
    Opened
}

/// The future of [`opened`].
pub struct Opened;

impl Future for Opened {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if turn::is_raised(Signals::UNSTARTED) {
            return stop();
        }
        Poll::Ready(())
    }
}

/// The token of a `call!` that stands in the place of [`opened`].
pub struct Forwarding<'env>(pub Cx<'env>);

impl Forwarding<'_> {
    /// `call!`. A process that must stop goes on into `routine` only if that has opening `defer!`s.
    #[inline]
    pub fn call<R: Routine>(self, routine: &mut R) -> Forward<'_, R> {
        Forward(self.0.call(routine))
    }
}

/// The future of [`Forwarding::call`].
pub struct Forward<'a, R>(Call<'a, R>);

impl<R: Routine> Future for Forward<'_, R> {
    type Output = R::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<R::Output> {
        if turn::is_raised(Signals::UNSTARTED) && !self.0.site().opening_defers {
            return stop();
        }
        let poll = Pin::new(&mut self.0).poll(context);
        if poll.is_ready() {
            // The callee may have returned before its last opening `defer!`. Its value may be an
            // error, so the caller takes it, and stops at its next suspension.
            turn::lower(Signals::UNSTARTED);
        }
        poll
    }
}

#[inline]
fn stop<T>() -> Poll<T> {
    turn::lower(Signals::UNSTARTED);
    turn::raise(Signals::UNWIND);
    Poll::Pending
}
