//! The loop of `each!`, `serve!`, `any!` and `map!`, which starts an arm for each item.
//!
//! The combinators differ in their [`Collector`], which receives the arms' results and decides when
//! an item may start. A collector names neither the source nor the work, so it is not compiled again
//! for each use.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::arm_set::{ArmResult, Arms, NextItem, WakeOn};
use super::feed::Feed;
use super::items::ItemSource;
use crate::error::catch;
use crate::kernel::{Job, running};

/// One combinator's part of the loop, for arms that return a `T`. Each poll of the coordinator calls
/// the methods in the order in which they are declared.
pub(crate) trait Collector<T> {
    type Output;

    /// Whether the coordinator catches a panic of the user's source or arguments, and stays until its
    /// arms have ended. Otherwise the panic ends the coordinator.
    const CATCHES_PANICS: bool = true;

    /// Whether the coordinator, once it has reached its limit, lets the other ready processes run
    /// before it takes another item.
    const YIELDS_AT_LIMIT: bool = true;

    /// Whether results may wait until the last arm has ended, or one has failed, while the
    /// coordinator has nothing to start.
    const COLLECTS_IN_BULK: bool = false;

    /// Receives the result of an arm.
    fn collect(&mut self, ended: ArmResult<T>);

    /// Polls any future of its own.
    fn poll(&mut self, _: &mut Context<'_>) {}

    /// Whether an item may start now.
    fn admits(&self, status: FeedStatus) -> bool;

    /// Counts an item that is about to start, and is not yet in `status`.
    fn on_start(&mut self, status: FeedStatus) -> NextItem;

    /// Returns the combinator's value, once it has one.
    fn conclude(&mut self, status: FeedStatus) -> Option<Self::Output>;
}

/// How far a coordinator has got with its items.
#[derive(Clone, Copy)]
pub(crate) struct FeedStatus {
    /// How many arms have started, and have not been collected.
    pub(crate) live: usize,
    /// Whether the combinator has been cancelled, has failed or has its winner.
    pub(crate) is_stopped: bool,
    /// Whether every item of the source has been taken.
    pub(crate) is_exhausted: bool,
    /// Whether no more items will come: the source is exhausted, or has been dropped.
    pub(crate) has_source_ended: bool,
}

/// Runs `work` for each item of `source`, until `collector` has a value. If the combinator fails or is
/// cancelled instead, this stays pending, and the coordinator is dropped when its arms have ended.
pub(crate) fn coordinate<S: ItemSource, C: Collector<T>, W, T>(
    source: Pin<&mut Option<S>>,
    arms: &mut impl Arms<W, T>,
    collector: &mut C,
    mut work: impl FnMut(S::Item) -> Job<W, T>,
) -> impl Future<Output = C::Output> {
    let (mut feed, mut has_panicked) = (Feed::new(source), false);
    poll_fn(move |context| {
        if !C::CATCHES_PANICS {
            return step(&mut feed, arms, collector, &mut work, context);
        }
        if !has_panicked {
            match catch(|| step(&mut feed, arms, collector, &mut work, context)) {
                Ok(poll) => return poll,
                Err(panic) => _ = running::fail_with_panic(panic),
            }
            has_panicked = true;
            feed.drop_source();
        }
        while let Some(ended) = arms.ended(context) {
            ended.finish();
        }
        arms.wait(WakeOn::LastEnd)
    })
}

/// One poll of the coordinator: collects the arms that have ended, and starts the items that may start.
fn step<S: ItemSource, C: Collector<T>, W, T>(
    feed: &mut Feed<'_, S>,
    arms: &mut impl Arms<W, T>,
    collector: &mut C,
    work: &mut impl FnMut(S::Item) -> Job<W, T>,
    context: &mut Context<'_>,
) -> Poll<C::Output> {
    feed.check_thin_stop(context, arms.live());
    while let Some(ended) = arms.ended(context) {
        collector.collect(ended);
        feed.check_thin_stop(context, arms.live());
    }
    collector.poll(context);
    feed.check_stop(context, arms.live());

    let mut is_full = false;
    while collector.admits(feed.status(arms.live())) {
        if !arms.has_room() {
            is_full = true;
            break;
        }
        let Some(item) = feed.pull(context) else {
            break;
        };
        let job = work(item);
        let next = collector.on_start(feed.status(arms.live()));
        if let Some(ended) = arms.start(job, next, context) {
            collector.collect(ended);
            collector.poll(context);
        }
        if next == NextItem::Later && C::YIELDS_AT_LIMIT {
            feed.end_batch();
        }
    }

    let status = feed.status(arms.live());
    if let Some(output) = collector.conclude(status) {
        return Poll::Ready(output);
    }
    let wake_on = if C::COLLECTS_IN_BULK && (status.is_exhausted || is_full) {
        WakeOn::LastEnd
    } else {
        WakeOn::AnyEnd
    };
    feed.wait(arms, wake_on)
}
