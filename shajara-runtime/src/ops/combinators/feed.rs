//! How a coordinator reads its items, and stops reading them (rules 5 and 30).
//!
//! A combinator *stops* when it is cancelled, fails or has its winner. It then drops its source at
//! once. A flow is dropped only when it has no items left over, and each of those starts as cancelled.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::arm_set::{Arms, WakeOn};
use super::coordinator::FeedStatus;
use super::items::{ItemSource, SourceKind};
use crate::error::catch;
use crate::kernel::{arms, running};

/// How many items start before the coordinator yields. The number is large so that items appear to
/// start all at once, and finite so that an endless source cannot starve the tree (rule 7).
const BATCH: u32 = 4096;
/// How many more start once a batch has outlasted a time slice, as it may if its items compute. So a few
/// items start together however slow the machine is.
const LAST_OF_BATCH: u32 = 16;

/// Pulls items for a coordinator, each only when the item's work can start immediately.
///
/// An item whose arm waited in the run queue would not run if the scope were cancelled meanwhile.
/// So the coordinator waits in the queue instead, and then starts one item in each poll.
pub(super) struct Feed<'a, S> {
    /// `None` once it has been dropped.
    source: Pin<&'a mut Option<S>>,
    /// Whether every item of the source has been taken.
    is_exhausted: bool,
    is_stopped: bool,
    /// How many more items may start before the coordinator yields again.
    batch: u32,
    /// The tree's time slice in which the batch took its first item.
    slice: Option<u32>,
}

impl<'a, S: ItemSource> Feed<'a, S> {
    pub(super) fn new(source: Pin<&'a mut Option<S>>) -> Self {
        Self {
            source,
            is_exhausted: false,
            is_stopped: false,
            batch: if arms::is_alone() { BATCH } else { 0 },
            slice: None,
        }
    }

    /// Lets go of the source if the combinator has stopped. Each poll of the coordinator calls this
    /// before it pulls. `live` is the number of arms that have not ended.
    pub(super) fn check_stop(&mut self, context: &Context<'_>, live: usize) {
        if arms::has_stopped() {
            self.stop(context, live);
        }
    }

    /// The same, before the coordinator asks for the end of an arm. That is where thin arms are dropped once
    /// they have been cancelled, and the source has to go first.
    #[inline]
    pub(super) fn check_thin_stop(&mut self, context: &Context<'_>, live: usize) {
        if arms::has_stopped_thin() {
            self.stop(context, live);
        }
    }

    #[cold]
    fn stop(&mut self, context: &Context<'_>, live: usize) {
        self.is_stopped = true;
        // If the source knows that it is empty, the values of finished arms are not lost.
        self.is_exhausted = self.is_exhausted || self.is_empty();
        if (self.source()).is_some_and(|source| source.poll_end(context, live).is_ready()) {
            self.drop_source();
        }
    }

    /// Suspends the coordinator until an arm has ended, as [`Arms::wait`] does, or the source has an item.
    pub(super) fn wait<W, T, X>(&self, arms: &mut impl Arms<W, T>, wake_on: WakeOn) -> Poll<X> {
        let poll = arms.wait(wake_on);
        if S::KIND == SourceKind::Flow && self.source.is_some() {
            // A cancellation must not drop the coordinator before it has started the leftovers.
            return running::wait_through_cancel();
        }
        poll
    }

    fn source(&self) -> Option<&S> {
        Option::as_ref(&self.source)
    }

    pub(super) fn drop_source(&mut self) {
        if let Err(panic) = catch(|| self.source.set(None)) {
            running::fail_with_panic(panic);
        }
    }

    fn is_empty(&self) -> bool {
        self.source().is_some_and(|it| it.bounds().1 == Some(0))
    }

    /// `live` is the number of arms that have not ended.
    pub(super) fn status(&self, live: usize) -> FeedStatus {
        FeedStatus {
            live,
            is_stopped: self.is_stopped,
            is_exhausted: self.is_exhausted,
            has_source_ended: self.is_exhausted || self.source.is_none(),
        }
    }

    /// Returns the next item, if it may start now. If more may come, the coordinator will be woken.
    pub(super) fn pull(&mut self, context: &mut Context<'_>) -> Option<S::Item> {
        if self.is_exhausted {
            return None;
        }
        if self.is_stopped {
            return self.source()?.take_leftover();
        }
        // Poll an empty source immediately, so that a cancellation cannot lose finished values.
        let must_wait = !self.is_empty();
        // A coordinator that was cancelled during this poll is queued too.
        if must_wait && running::is_queued() {
            return None;
        }
        if must_wait && self.is_batch_over() {
            (self.batch, self.slice) = (BATCH, None);
            context.waker().wake_by_ref();
            return None;
        }
        let Poll::Ready(item) = self.source.as_mut().as_pin_mut()?.poll_item(context) else {
            return None;
        };
        (self.is_exhausted, self.batch) = (item.is_none(), self.batch.saturating_sub(1));
        item
    }

    fn is_batch_over(&mut self) -> bool {
        let slice = arms::time_slice();
        if *self.slice.get_or_insert(slice) != slice {
            self.batch = self.batch.min(LAST_OF_BATCH);
        }
        self.batch == 0
    }

    /// Makes the coordinator yield before it takes another item.
    pub(super) fn end_batch(&mut self) {
        self.batch = 0;
    }
}
