//! `any!`: the first success among several attempts.
//!
//! A success cancels the other attempts and discards their errors, except for panics and failures
//! in cleanup. If no attempt succeeds, the scope fails with every error.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use super::arm_set::{ArmResult, ArmSet, discard};
use super::feed::Feed;
use super::items::Items;
use crate::base::label::Site;
use crate::error::{GraceExpired, RawFailure};
use crate::kernel::{ArmMode, BorrowGuard, ChildScope, Cx, Job, Sleep, running};
use crate::ops::recover::Unreceived;

/// Implements `any!`.
#[allow(clippy::type_complexity)]
pub fn any<M, I, F, W, T>(
    _: Cx<'_>,
    site: &'static Site,
    items: I,
    stagger: Option<Duration>,
    work: F,
) -> ChildScope<(I::Source, Option<Duration>, F, BorrowGuard<W, T>), T>
where
    I: Items<M>,
    F: FnMut(I::Item) -> Job<W, T>,
{
    let captures = (items.into_source(), stagger, work, BorrowGuard::NEW);
    ChildScope::coordinate(
        site,
        captures,
        |(source, stagger, mut work, _)| async move {
            let source = pin!(Some(source));
            let (mut feed, mut set) = (Feed::new(source), ArmSet::new(ArmMode::Success));
            let mut attempts = Attempts {
                winner: None,
                errors: Unreceived::default(),
            };
            // `due` counts the items that may start now. `delay` is the stagger until the next.
            let (mut due, mut delay) = (1_usize, None::<Sleep>);
            poll_fn(|context| {
                while let Some(ended) = set.ended() {
                    attempts.collect(ended);
                    due += 1;
                }
                if delay
                    .as_mut()
                    .is_some_and(|delay| Pin::new(delay).poll(context).is_ready())
                {
                    (due, delay) = (due.max(1), None);
                }
                feed.check_stop(context, set.live());
                if (due > 0 || stagger.is_none() || feed.is_stopped)
                    && let Some(item) = feed.pull(context)
                {
                    let job = work(item);
                    (due, delay) = (due.saturating_sub(1), stagger.map(Sleep::new));
                    // `true` has the coordinator polled again, which registers the new delay.
                    set.start_now(job, true);
                }
                if set.live() == 0 && feed.has_ended() {
                    if let Some(winner) = attempts.winner.take() {
                        return Poll::Ready(winner);
                    }
                    if !running::is_canceled() {
                        attempts.give_up();
                    }
                }
                feed.wait::<W, T, _>(&mut set, false)
            })
            .await
        },
    )
}

struct Attempts<T> {
    winner: Option<T>,
    /// The errors that a success would discard.
    errors: Unreceived,
}

impl<T> Attempts<T> {
    fn collect(&mut self, ended: ArmResult<T>) {
        match ended.result {
            Ok(value) if self.winner.is_some() => discard(value),
            Ok(value) => {
                self.winner = Some(value);
                self.errors.0.drain(..).for_each(discard);
            }
            // A panic, or cleanup that failed or was cut off, fails the scope even if another
            // attempt succeeds.
            Err(error)
                if error.is_panic()
                    || error.has_failed_cleanup()
                    || (ended.lost && error.find::<GraceExpired>().is_some()) =>
            {
                self.errors.0.push(error);
                self.give_up();
            }
            Err(error) if self.winner.is_some() => discard(error),
            Err(error) if error.has_failures() || !(ended.lost || running::is_canceled()) => {
                self.errors.0.push(error)
            }
            Err(_) => {}
        }
    }

    /// Fails the scope with every error so far.
    fn give_up(&mut self) {
        if self.errors.0.is_empty() {
            running::fail(RawFailure::error("`any!` was given no items"));
        }
        self.errors
            .0
            .drain(..)
            .for_each(|error| running::fail(error.into_raw()));
    }
}
