//! `#[tracing::instrument]`: polls the body of a routine inside its span.
//!
//! The span's type is a parameter, so this needs no dependency on `tracing`. Entering and leaving it
//! are user code, which runs while the body may have a child scope. So that code never gets the
//! body, its panics are caught, and it cannot change the turn's signals.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::kernel::{Cx, running};

/// Runs `block`, and holds the guard that `enter` gives whenever the block is polled or dropped.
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
        let poll = block.expect("only `drop` takes the block").poll(context);
        if poll.is_ready() {
            // With no span left to enter, the drop enters none.
            this.entry.span = None;
        } else if !running::keeps_spans() {
            // Otherwise the guard is kept, so that the tree sees the span and puts child scopes under it.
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
