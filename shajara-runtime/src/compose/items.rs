//! The items of `each!` and `any!`.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_lite::{Stream, stream};

/// How many items are started in one turn. It is large, since "all at once" should look so, but an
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

/// Pulls items for a driver.
pub(super) struct Feed<'a, S> {
    source: Pin<&'a mut S>,
    pub(super) exhausted: bool,
    /// How many have been pulled since it last gave none.
    run: u32,
}

impl<'a, S: Stream> Feed<'a, S> {
    pub(super) fn new(source: Pin<&'a mut S>) -> Self {
        Self {
            source,
            exhausted: false,
            run: 0,
        }
    }

    /// The next item, if there is one now. If more may come, the driver will be woken.
    pub(super) fn pull(&mut self, context: &mut Context<'_>) -> Option<S::Item> {
        if self.exhausted || super::arms::is_stopping() {
            return None;
        }
        if self.run == BATCH {
            context.waker().wake_by_ref();
        } else if let Poll::Ready(item) = self.source.as_mut().poll_next(context) {
            self.run += 1;
            self.exhausted = item.is_none();
            return item;
        }
        self.run = 0;
        None
    }
}
