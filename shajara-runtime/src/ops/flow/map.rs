//! `map!`: the flow of an `each!`'s values (rule 33).

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::task::Poll;

use futures_lite::Stream;

use super::port::{Emitter, Port};
use super::{Flow, Sealed, Source};
use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::kernel::{ArmMode, BorrowGuard, ChildScope, Job, Outcome};
use crate::ops::combinators::{Arms, Feed, Items, coordinate, discard, pop_ready};

/// Implements `map!`.
#[track_caller]
pub fn map<M, I, A, F, W, T>(
    site: &'static Site,
    items: I,
    limit: usize,
    ordered: bool,
    new_arms: fn(ArmMode) -> A,
    work: F,
) -> Map<I::Source, A, F, W, T>
where
    I: Items<M>,
    F: FnMut(I::Item) -> Job<W, T>,
    A: Arms<W, T>,
{
    assert!(limit > 0, "the `limit` of `map!` must be at least 1");
    Map {
        site,
        source: items.into_source(),
        limit,
        ordered,
        new_arms,
        work,
        emitter: Emitter::default(),
        _guard: BorrowGuard::NEW,
    }
}

/// The flow of [`map`].
#[must_use = "a flow does nothing until `consume!`, `each!`, `any!` or `into_stream` reads it"]
pub struct Map<S, A, F, W, T> {
    site: &'static Site,
    source: S,
    limit: usize,
    ordered: bool,
    new_arms: fn(ArmMode) -> A,
    work: F,
    emitter: Emitter<T>,
    _guard: BorrowGuard<W, T>,
}

impl<S, A, F, W, T> Sealed for Map<S, A, F, W, T> {}

#[diagnostic::do_not_recommend]
impl<S: Stream, A: Arms<W, T>, F: FnMut(S::Item) -> Job<W, T>, W, T> Flow for Map<S, A, F, W, T> {
    type Item = T;

    fn __port(&self) -> &Arc<Port<T>> {
        &self.emitter.0
    }

    fn __site(&self) -> &'static Site {
        self.site
    }

    async fn __run(self, _: &Source) -> Outcome {
        ChildScope::coordinate(self.site, self, Self::coordinate).await
    }
}

impl<S: Stream, A: Arms<W, T>, F: FnMut(S::Item) -> Job<W, T>, W, T> Map<S, A, F, W, T> {
    async fn coordinate(mut self) {
        let source = pin!(self.source);
        let (mut feed, mut set) = (Feed::new(source), (self.new_arms)(ArmMode::Every));
        let (mut values, mut emitting) = (Values(VecDeque::new()), None);
        // An item is held from its start until the consumer asks for the one after it.
        let (mut held, mut emitted, mut whole) = (0, 0, true);
        coordinate(&mut set, |set, context| {
            while let Some(ended) = set.ended() {
                match ended.result {
                    Ok(value) if self.ordered => values.0[ended.number - emitted] = Some(value),
                    Ok(value) => values.0.push_back(Some(value)),
                    Err(_) => whole = false,
                }
            }
            loop {
                if whole
                    && emitting.is_none()
                    && let Some(value) = pop_ready(&mut values.0)
                {
                    (emitting, emitted) = (Some(self.emitter.0.emit(Some(value))), emitted + 1);
                }
                match emitting.as_mut().map(|emit| Pin::new(emit).poll(context)) {
                    Some(Poll::Ready(())) => (emitting, held) = (None, held - 1),
                    _ => break,
                }
            }
            while held < self.limit
                && set.has_room()
                && let Some(item) = feed.pull(context)
            {
                held += 1;
                values.0.extend(self.ordered.then_some(None));
                set.start((self.work)(item), held < self.limit);
            }
            if whole && feed.exhausted && held == 0 {
                return Poll::Ready(());
            }
            set.wait(false)
        })
        .await;
    }
}

/// The values to emit, in order. Under `ordered`, each item that is still running has a gap.
struct Values<T>(VecDeque<Option<T>>);

impl<T> Drop for Values<T> {
    fn drop(&mut self) {
        self.0.drain(..).for_each(discard);
    }
}
