//! `.await` and `call!` in a frame: how each kind of operand is polled.
//!
//! A routine is resumed in place, in the caller's process. A future is polled through [`Waiting`],
//! which is where a cancelled process stops.

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{trace, unwind};
use crate::base::label::{Line, Site};
use crate::kernel::task::routine::{Definition, Routine, Sealed, Unnamed, Work};
use crate::kernel::task::{CallSite, Callee, Cx};
use crate::kernel::tree::schedule::{PollFlags, poll_flags};

impl<R: Routine> Callee for R {
    type Gives = R::Output;

    #[inline]
    fn resume(
        mut self: Pin<&mut Self>,
        cx: Cx<'_>,
        site: CallSite,
        context: &mut Context<'_>,
    ) -> Poll<R::Output> {
        let callee = self.as_mut().__pinned_definition();
        let call = ActiveCall::begin(callee.site, site);
        let poll = self.__resume(cx, context);
        call.end(&poll, &callee);
        poll
    }
}

/// One poll of a called routine. It is dropped only if a panic unwinds through the call.
struct ActiveCall {
    callee: &'static Site,
    line: &'static Line,
    /// Whether this call has raised `CALLED`.
    is_outermost: bool,
}

impl ActiveCall {
    #[inline(always)]
    fn begin(callee: &'static Site, CallSite { line, is_tail }: CallSite) -> Self {
        let is_outermost = !is_tail && !poll_flags::is_raised(PollFlags::CALLED);
        if is_outermost {
            poll_flags::raise(PollFlags::CALLED);
        }
        Self {
            callee,
            line,
            is_outermost,
        }
    }

    /// Adds the call to the trace of an `Err`, or to the stack of a process that suspends.
    #[inline]
    fn end<O>(self, poll: &Poll<O>, callee: &Definition<O>) {
        let line = self.line;
        self.leave();
        mem::forget(self);
        match poll {
            Poll::Pending => poll_flags::pass_call((line, callee.site)),
            Poll::Ready(output) if callee.is_err(output) => {
                trace::leave_frame(callee.site);
                trace::return_to(line);
            }
            Poll::Ready(_) => {}
        }
    }

    #[inline(always)]
    fn leave(&self) {
        if self.is_outermost {
            poll_flags::lower(PollFlags::CALLED);
        }
    }
}

impl Drop for ActiveCall {
    fn drop(&mut self) {
        self.leave();
        trace::unwind_to(self.callee, self.line);
    }
}

pin_project_lite::pin_project! {
    /// A future that a process waits for.
    ///
    /// A process that was cancelled before it started stops here, and never polls it (rule 9). One
    /// that has launches and is stopped here drops only the future, and then waits for the launches
    /// that this dropped, while its locals are still alive (rule 38).
    #[project = Projected]
    pub enum Waiting<F> {
        #[doc(hidden)]
        Polling { #[pin] future: F, is_guarded: bool },
        #[doc(hidden)]
        Dropped { since: unwind::Drops },
    }
}

impl<F> Waiting<F> {
    #[inline]
    pub(crate) fn new(future: F) -> Self {
        let is_guarded = false;
        Self::Polling { future, is_guarded }
    }
}

impl<F: Future> Waiting<F> {
    /// Stops the process here.
    #[cold]
    #[inline(never)]
    fn stop(mut self: Pin<&mut Self>) -> Poll<F::Output> {
        let since = match *self {
            Self::Polling { .. } if unwind::is_unstarted() => return unwind::stop_unstarted(),
            Self::Polling { .. } => {
                let since = unwind::drops();
                self.set(Self::Dropped { since });
                since
            }
            Self::Dropped { since } => since,
        };
        ready!(unwind::poll_launches(since));
        unwind::unwind()
    }
}

impl<F: Future> Future for Waiting<F> {
    type Output = F::Output;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let Projected::Polling { future, is_guarded } = self.as_mut().project() else {
            return self.stop();
        };
        if unwind::is_unstarted() || *is_guarded && unwind::take_halt() {
            return self.stop();
        }
        let poll = future.poll(context);
        if poll.is_pending() {
            *is_guarded = unwind::guard_launches();
        }
        poll
    }
}

impl<F: Future> Callee for Waiting<F> {
    type Gives = F::Output;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(
        self: Pin<&mut Self>,
        _: Cx<'_>,
        _: CallSite,
        context: &mut Context<'_>,
    ) -> Poll<F::Output> {
        self.poll(context)
    }
}

/// Marks [`Work`] that is a future.
pub struct IsFuture;

impl<F: IntoFuture> Work<IsFuture> for F {
    type Gives = F::Output;
    type Entry = Awaited<F::IntoFuture>;
    type Title = Unnamed;

    #[inline]
    fn into_entry(self) -> Option<Self::Entry> {
        let future = Waiting::new(self.into_future());
        Some(Awaited { future })
    }

    #[inline]
    fn title(_: &Self::Entry) -> Unnamed {
        Unnamed
    }
}

pin_project_lite::pin_project! {
    /// The routine that awaits a future.
    pub struct Awaited<F> {
        #[pin]
        future: Waiting<F>,
    }
}

impl<F> Sealed for Awaited<F> {}

impl<F: Future> Routine for Awaited<F> {
    type Output = F::Output;

    #[inline]
    fn __resume(self: Pin<&mut Self>, _: Cx<'_>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(context)
    }

    #[inline]
    fn __definition(&self) -> Definition<F::Output> {
        Definition::of_future()
    }

    #[inline]
    fn __pinned_definition(self: Pin<&mut Self>) -> Definition<F::Output> {
        Definition::of_future()
    }
}
