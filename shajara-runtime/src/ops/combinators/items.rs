//! What `each!`, `serve!`, `any!` and `map!` accept as their items.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_lite::Stream;

/// An iterator, a stream or a flow. `M` tells which, so that the implementations do not overlap.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an iterator, a stream or a flow",
    label = "expected something that implements `IntoIterator`, `Stream` or `Flow`"
)]
pub trait Items<M> {
    /// One item.
    type Item;
    /// What the items are pulled from.
    type Source: ItemSource<Item = Self::Item>;

    /// Converts the items to their source.
    fn into_source(self) -> Self::Source;
}

/// A stream that may have items left over when its reader stops.
pub trait ItemSource {
    type Item;
    const KIND: SourceKind;

    /// As [`Stream::size_hint`].
    fn bounds(&self) -> (usize, Option<usize>);

    /// As [`Stream::poll_next`].
    fn poll_item(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>>;

    /// Takes the next item that was produced for a reader that has stopped.
    fn take_leftover(&self) -> Option<Self::Item> {
        None
    }

    /// Ends the source for a reader that has stopped, and is ready once it may be dropped. `live`
    /// is how many of the items that the reader took have not ended.
    fn poll_end(&self, _: &Context<'_>, _live: usize) -> Poll<()> {
        Poll::Ready(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum SourceKind {
    /// Its items may be taken in chunks under `parallel`, and dropped unstarted.
    Iterator,
    Stream,
    /// Only this has leftovers.
    Flow,
}

/// Marks [`Items`] that come from an iterator.
pub struct IsIterator;

impl<I: IntoIterator> Items<IsIterator> for I {
    type Item = I::Item;
    type Source = Iter<I::IntoIter>;

    fn into_source(self) -> Self::Source {
        Iter(self.into_iter())
    }
}

pub struct Iter<I>(I);

impl<I> Unpin for Iter<I> {}

impl<I: Iterator> ItemSource for Iter<I> {
    type Item = I::Item;
    const KIND: SourceKind = SourceKind::Iterator;

    fn bounds(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }

    fn poll_item(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<I::Item>> {
        Poll::Ready(self.0.next())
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

impl<S: Stream> ItemSource for S {
    type Item = S::Item;
    const KIND: SourceKind = SourceKind::Stream;

    fn bounds(&self) -> (usize, Option<usize>) {
        self.size_hint()
    }

    fn poll_item(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<S::Item>> {
        self.poll_next(context)
    }
}
