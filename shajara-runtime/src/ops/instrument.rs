//! `#[tracing::instrument]`: polls the body of a routine inside its span.
//!
//! The span's type is a parameter, so this module does not depend on `tracing`. Entering and
//! exiting the span are user code, which runs while the body may have a child scope open. So that
//! code never gets access to the body, its panics are caught, and it cannot change the signals of
//! the current poll.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::kernel::{Cx, running};

/// Runs `block`, and holds the guard that `enter` returns whenever the block is polled or dropped.
#[inline]
pub fn in_span<'a, S, G, F: Future>(
    _: Cx<'_>,
    span: Option<&'a S>,
    enter: fn(&'a S) -> G,
    block: Pin<&'a mut Option<F>>,
) -> InSpan<'a, S, G, F> {
    let guard = None;
    let entry = Entry { span, enter, guard };
    InSpan { block, entry }
}

/// The future of [`in_span`].
pub struct InSpan<'a, S, G, F> {
    block: Pin<&'a mut Option<F>>,
    entry: Entry<'a, S, G>,
}

impl<S, G, F> Unpin for InSpan<'_, S, G, F> {}

impl<S, G, F: Future> Future for InSpan<'_, S, G, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.get_mut();
        this.entry.enter();
        let block = this.block.as_mut().as_pin_mut();
        let block = block.expect("only `drop` takes the block");
        let poll = if this.entry.guard.is_some() {
            // A child scope would be inside the span during a poll in place, and outside it later.
            running::without_polls_in_place(|| block.poll(context))
        } else {
            block.poll(context)
        };
        if poll.is_ready() {
            // Clear the span, so that `drop` does not enter it again.
            this.entry.span = None;
        } else if !running::keeps_spans() {
            // If an observer manages spans, the span stays entered instead, so that the observer
            // sees it and puts child scopes under it.
            this.entry.exit();
        }
        poll
    }
}

/// The locals of a cancelled routine are dropped inside its span.
impl<S, G, F> Drop for InSpan<'_, S, G, F> {
    fn drop(&mut self) {
        self.entry.enter();
        self.block.set(None);
    }
}

/// A span, which is `None` if its level is off, and its guard while it is entered.
struct Entry<'a, S, G> {
    span: Option<&'a S>,
    enter: fn(&'a S) -> G,
    guard: Option<G>,
}

impl<S, G> Entry<'_, S, G> {
    fn enter(&mut self) {
        if let (Some(span), None) = (self.span, &self.guard) {
            running::isolated(|| self.guard = Some((self.enter)(span)));
        }
    }

    fn exit(&mut self) {
        if let Some(guard) = self.guard.take() {
            running::isolated(|| drop(guard));
        }
    }
}

impl<S, G> Drop for Entry<'_, S, G> {
    fn drop(&mut self) {
        self.exit();
    }
}
