//! The items of `each!` and `any!`.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_lite::{Stream, stream};

use crate::kernel::running;

/// How many items are started in a row. It is large, since "all at once" should look so, but an
/// endless source must not starve the tree (rule 7).
const BATCH: u32 = 4096;

/// An iterator or a stream. `M` tells which, so that the two implementations do not overlap.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither an iterator nor a stream",
    label = "expected something that implements `IntoIterator` or `Stream`"
)]
pub trait Items<M> {
    /// One item.
    type Item;
    /// What the items are pulled from.
    type Source: Stream<Item = Self::Item>;

    /// Converts it.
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

/// Pulls items for a driver, each at a moment when its work can start at once.
///
/// An item that waited in the queue would be lost if the scope were cancelled meanwhile. So the
/// driver waits there in its place, and then starts one item in each of its turns.
pub(super) struct Feed<'a, S> {
    source: Pin<&'a mut S>,
    pub(super) exhausted: bool,
    /// How many more items may start before the driver goes to the back of the queue again.
    batch: u32,
}

impl<'a, S: Stream> Feed<'a, S> {
    pub(super) fn new(source: Pin<&'a mut S>) -> Self {
        Self {
            source,
            exhausted: false,
            batch: 0,
        }
    }

    /// The next item, if it may start now. If more may come, the driver will be woken.
    pub(super) fn pull(&mut self, context: &mut Context<'_>) -> Option<S::Item> {
        // A source that is about to end is asked at once, so that finished values are not lost.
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

    /// Ends the batch, when the driver has no room for another item.
    pub(super) fn pause(&mut self) {
        self.batch = 0;
    }
}
