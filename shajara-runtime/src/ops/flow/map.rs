//! `map!`: the flow of an `each!`'s values (rule 33).

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::task::Poll;

use super::emit::Emitter;
use super::port::{Offer, Port};
use super::{Flow, Sealed, Source};
use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::kernel::{ArmMode, BorrowGuard, ChildScope, Job, Outcome};
use crate::ops::combinators::{Arms, Feed, ItemSource, Items, SourceKind, discard, pop_ready};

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

    async fn __run(self, _: &Source) -> Outcome {
        self.emitter.0.read_ahead();
        ChildScope::coordinate(self.site, self, Self::coordinate).await
    }
}

impl<S: ItemSource, A: Arms<W, T>, F: FnMut(S::Item) -> Job<W, T>, W, T> Map<S, A, F, W, T> {
    async fn coordinate(mut self) {
        let source = pin!(Some(self.source));
        let (mut feed, mut set) = (Feed::new(source), (self.new_arms)(ArmMode::Every, S::KIND));
        let mut values = Values {
            port: &self.emitter.0,
            offer: None,
            queue: VecDeque::new(),
        };
        // An item is held from its start until the consumer asks for the one after it.
        let (mut held, mut offered, mut whole) = (0, 0, true);
        // A limit of 0 is valid only for an empty source, so pull once to check.
        let limit = self.limit.max(1);
        feed.coordinate(&mut set, |feed, set, context| {
            let Values { port, offer, queue } = &mut values;
            while let Some(ended) = set.ended() {
                match ended.result {
                    Ok(value) if self.ordered => queue[ended.number - offered] = Some(value),
                    Ok(value) => queue.push_back(Some(value)),
                    Err(_) => whole = false,
                }
            }
            loop {
                if whole
                    && offer.is_none()
                    && let Some(value) = pop_ready(queue)
                {
                    (*offer, offered) = (Some(port.offer(Some(value))), offered + 1);
                }
                match offer.as_mut().map(|offer| Pin::new(offer).poll(context)) {
                    Some(Poll::Ready(())) => (*offer, held) = (None, held - 1),
                    _ => break,
                }
            }
            feed.check_stop(context, set.live());
            // Once stopped, it gets no more asks, so only running items may keep leftovers waiting.
            while (if feed.is_stopped { set.live() } else { held }) < limit
                && set.has_room()
                && let Some(item) = feed.pull(context)
            {
                assert!(self.limit > 0, "{NO_ROOM}");
                held += 1;
                queue.extend(self.ordered.then_some(None));
                set.start((self.work)(item), held < limit || feed.is_stopped);
            }
            if whole && feed.exhausted && held == 0 {
                return Poll::Ready(());
            }
            feed.wait(set, false)
        })
        .await;
    }
}

/// The values on their way to the consumer. Those that it never asks for become leftovers.
struct Values<'a, T> {
    port: &'a Port<T>,
    offer: Option<Offer<'a, T>>,
    /// The values after `offer`. Under `ordered`, each item that is still running has a gap.
    queue: VecDeque<Option<T>>,
}

impl<T> Drop for Values<'_, T> {
    fn drop(&mut self) {
        let offered = self.offer.take().and_then(Offer::withdraw);
        for value in offered.into_iter().chain(self.queue.drain(..).flatten()) {
            discard(self.port.leave(value));
        }
    }
}
