//! The item source of `each!`, `serve!`, `any!` and `map!`, pulled one item at a time.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_lite::{Stream, stream};

use super::arm_set::Arms;
use crate::kernel::{Job, running};

/// How many items start before the coordinator yields. The number is large so that items appear to
/// start all at once, and finite so that an endless source cannot starve the tree (rule 7).
const BATCH: u32 = 4096;

/// An iterator, a stream or a flow. `M` tells which, so that the implementations do not overlap.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an iterator, a stream or a flow",
    label = "expected something that implements `IntoIterator`, `Stream` or `Flow`"
)]
pub trait Items<M> {
    /// One item.
    type Item;
    /// What the items are pulled from.
    type Source: Stream<Item = Self::Item>;

    /// Converts the items to a stream.
    fn into_source(self) -> Self::Source;
}

/// Marks [`Items`] that come from an iterator.
pub struct IsIterator;

impl<I: IntoIterator> Items<IsIterator> for I {
    type Item = I::Item;
    type Source = stream::Iter<I::IntoIter>;

    fn into_source(self) -> Self::Source {
        stream::iter(self)
    }
}

/// Marks [`Items`] that come from a stream.
pub struct IsStream;

impl<S: Stream> Items<IsStream> for S {
    type Item = S::Item;
    type Source = S;

    fn into_source(self) -> S {
        self
    }
}

/// Pulls items for a coordinator, each only when the item's work can start immediately.
///
/// An item whose arm waited in the run queue would be lost if the scope were cancelled meanwhile.
/// So the coordinator waits in the queue instead, and then starts one item in each poll.
pub(crate) struct Feed<'a, S> {
    source: Pin<&'a mut S>,
    pub(crate) exhausted: bool,
    /// How many more items may start before the coordinator yields again.
    batch: u32,
}

impl<'a, S: Stream> Feed<'a, S> {
    pub(crate) fn new(source: Pin<&'a mut S>) -> Self {
        Self {
            source,
            exhausted: false,
            batch: 0,
        }
    }

    /// Returns the next item, if it may start now. If more may come, the coordinator will be woken.
    pub(crate) fn pull(&mut self, context: &mut Context<'_>) -> Option<S::Item> {
        // Poll an empty source immediately, so that a cancellation cannot lose finished values.
        let must_wait = self.source.size_hint().1 != Some(0);
        if self.exhausted || must_wait && (running::is_canceled() || running::is_queued()) {
            return None;
        }
        if must_wait && self.batch == 0 {
            self.batch = BATCH;
            context.waker().wake_by_ref();
            return None;
        }
        let Poll::Ready(item) = self.source.as_mut().poll_next(context) else {
            return None;
        };
        (self.exhausted, self.batch) = (item.is_none(), self.batch.saturating_sub(1));
        item
    }

    /// Starts an arm for each item that may start now, up to `limit` live arms. Returns whether it
    /// stopped because `arms` had no room.
    pub(crate) fn fill<W, T>(
        &mut self,
        context: &mut Context<'_>,
        arms: &mut impl Arms<W, T>,
        limit: usize,
        mut work: impl FnMut(S::Item) -> Job<W, T>,
    ) -> bool {
        while arms.live() < limit {
            if !arms.has_room() {
                return true;
            }
            let Some(item) = self.pull(context) else {
                break;
            };
            let more = arms.live() + 1 < limit;
            arms.start(work(item), more);
            if !more {
                self.batch = 0;
            }
        }
        false
    }
}
