//! `map!`: the flow of an `each!`'s values (rule 33).

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::task::Context;

use super::emit::Emitter;
use super::port::{Offer, Port};
use super::{Flow, Sealed, Source};
use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::error::Outcome;
use crate::kernel::{ArmMode, BorrowGuard, ChildScope, Job};
use crate::ops::combinators::{
    ArmResult, Arms, Collector, FeedStatus, ItemSource, Items, NextItem, SourceKind, coordinate,
    discard, pop_ready,
};

const NO_ROOM: &str = "the `limit` of `map!` must be at least 1";

/// Implements `map!`.
#[track_caller]
pub fn map<M, I, A, F, W, T>(
    site: &'static Site,
    items: I,
    limit: usize,
    ordered: bool,
    new_arms: fn(ArmMode, SourceKind) -> A,
    work: F,
) -> Map<I::Source, A, F, W, T>
where
    I: Items<M>,
    F: FnMut(I::Item) -> Job<W, T>,
    A: Arms<W, T>,
{
    let source = items.into_source();
    assert!(limit > 0 || source.bounds().0 == 0, "{NO_ROOM}");
    Map {
        site,
        source,
        limit,
        order: if ordered {
            ValueOrder::OfItems
        } else {
            ValueOrder::OfCompletion
        },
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
    order: ValueOrder,
    new_arms: fn(ArmMode, SourceKind) -> A,
    work: F,
    emitter: Emitter<T>,
    _guard: BorrowGuard<W, T>,
}

impl<S, A, F, W, T> Sealed for Map<S, A, F, W, T> {}

#[diagnostic::do_not_recommend]
impl<S: ItemSource, A: Arms<W, T>, F: FnMut(S::Item) -> Job<W, T>, W, T> Flow
    for Map<S, A, F, W, T>
{
    type Item = T;

    fn __port(&self) -> &Arc<Port<T>> {
        &self.emitter.0
    }

    fn __site(&self) -> &'static Site {
        self.site
    }

    fn __run(self, _: &Source) -> impl Future<Output = Outcome> {
        self.emitter.0.read_ahead();
        ChildScope::coordinate(self.site, self, Self::run)
    }
}

impl<S: ItemSource, A: Arms<W, T>, F: FnMut(S::Item) -> Job<W, T>, W, T> Map<S, A, F, W, T> {
    async fn run(mut self) {
        let source = pin!(Some(self.source));
        let mut arms = (self.new_arms)(ArmMode::Every, S::KIND);
        let mut values = Values::new(&self.emitter.0, self.limit, self.order);
        coordinate(source, &mut arms, &mut values, |item| {
            assert!(self.limit > 0, "{NO_ROOM}");
            (self.work)(item)
        })
        .await;
    }
}

/// The order in which `map!` emits its values.
#[derive(Clone, Copy, PartialEq)]
enum ValueOrder {
    OfItems,
    OfCompletion,
}

/// The values on their way to the consumer. Those that it never asks for become leftovers.
struct Values<'a, T> {
    port: &'a Port<T>,
    limit: usize,
    order: ValueOrder,
    offer: Option<Offer<'a, T>>,
    /// The values after `offer`. In the order of items, each item that is still running has a gap.
    queue: VecDeque<Option<T>>,
    /// How many items count against the limit. An item does from its start until the consumer asks
    /// for the one after it.
    held: usize,
    /// How many values have left `queue`.
    offered: usize,
    /// Whether every arm that has ended gave a value.
    is_whole: bool,
}

impl<'a, T> Values<'a, T> {
    fn new(port: &'a Port<T>, limit: usize, order: ValueOrder) -> Self {
        Self {
            port,
            // A limit of 0 is valid only for an empty source, so pull once to check.
            limit: limit.max(1),
            order,
            offer: None,
            queue: VecDeque::new(),
            held: 0,
            offered: 0,
            is_whole: true,
        }
    }
}

impl<T> Collector<T> for Values<'_, T> {
    type Output = ();
    const YIELDS_AT_LIMIT: bool = false;

    fn collect(&mut self, ended: ArmResult<T>) {
        match (ended.result, self.order) {
            (Ok(value), ValueOrder::OfItems) => {
                self.queue[ended.number - self.offered] = Some(value)
            }
            (Ok(value), ValueOrder::OfCompletion) => self.queue.push_back(Some(value)),
            (Err(_), _) => self.is_whole = false,
        }
    }

    /// Offers the values that are ready, for as long as the consumer asks for more.
    fn poll(&mut self, context: &mut Context<'_>) {
        loop {
            if self.is_whole
                && self.offer.is_none()
                && let Some(value) = pop_ready(&mut self.queue)
            {
                self.offer = Some(self.port.offer(Some(value)));
                self.offered += 1;
            }
            let Some(offer) = &mut self.offer else {
                return;
            };
            if Pin::new(offer).poll(context).is_pending() {
                return;
            }
            self.offer = None;
            self.held -= 1;
        }
    }

    fn admits(&self, status: FeedStatus) -> bool {
        // Once stopped, it gets no more asks, so only running items may keep leftovers waiting.
        if status.is_stopped {
            status.live < self.limit
        } else {
            self.held < self.limit
        }
    }

    fn on_start(&mut self, status: FeedStatus) -> NextItem {
        self.held += 1;
        if self.order == ValueOrder::OfItems {
            self.queue.push_back(None);
        }
        if status.is_stopped {
            NextItem::AtOnce
        } else {
            NextItem::under_limit(self.held, self.limit)
        }
    }

    fn conclude(&mut self, status: FeedStatus) -> Option<()> {
        (self.is_whole && status.is_exhausted && self.held == 0).then_some(())
    }
}

impl<T> Drop for Values<'_, T> {
    fn drop(&mut self) {
        let offered = self.offer.take().and_then(Offer::withdraw);
        for value in offered.into_iter().chain(self.queue.drain(..).flatten()) {
            discard(self.port.leave(value));
        }
    }
}
