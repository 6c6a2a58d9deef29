//! `any!`: the first success among several attempts.
//!
//! A success cancels the other attempts and discards their errors, except for panics and failures
//! in cleanup. If no attempt succeeds, the scope fails with every error.

use std::pin::{Pin, pin};
use std::task::Context;
use std::time::Duration;

use super::arm_set::{ArmResult, ArmSet, NextItem, discard};
use super::coordinator::{Collector, FeedStatus, coordinate};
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
            let mut arms = ArmSet::new(ArmMode::Success);
            let mut attempts = Attempts::new(stagger);
            coordinate(source, &mut arms, &mut attempts, &mut work).await
        },
    )
}

/// Staggers the attempts, and keeps the first value, or else the errors.
struct Attempts<T> {
    stagger: Option<Duration>,
    /// How many attempts may start now, under a stagger.
    due: usize,
    /// The wait until the next attempt is due.
    delay: Option<Sleep>,
    winner: Option<T>,
    /// The errors that a success would discard.
    errors: Unreceived,
}

impl<T> Collector<T> for Attempts<T> {
    type Output = T;
    const CATCHES_PANICS: bool = false;

    fn collect(&mut self, ended: ArmResult<T>) {
        self.due += 1;
        match ended.result {
            Ok(value) if self.winner.is_some() || ended.lost => discard(value),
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
            Err(error) if error.has_failures() || !(ended.lost || running::must_stop()) => {
                self.errors.0.push(error)
            }
            Err(_) => {}
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) {
        if let Some(delay) = &mut self.delay
            && Pin::new(delay).poll(context).is_ready()
        {
            (self.due, self.delay) = (self.due.max(1), None);
        }
    }

    fn admits(&self, status: FeedStatus) -> bool {
        self.due > 0 || self.stagger.is_none() || status.is_stopped
    }

    fn on_start(&mut self, _: FeedStatus) -> NextItem {
        self.due = self.due.saturating_sub(1);
        self.delay = self.stagger.map(Sleep::new);
        // The coordinator's next poll registers the new delay.
        NextItem::AtOnce
    }

    fn conclude(&mut self, status: FeedStatus) -> Option<T> {
        if status.live > 0 || !status.has_source_ended {
            return None;
        }
        if self.winner.is_none() && !(status.is_stopped || running::must_stop()) {
            self.give_up();
        }
        self.winner.take()
    }
}

impl<T> Attempts<T> {
    fn new(stagger: Option<Duration>) -> Self {
        Self {
            stagger,
            due: 1,
            delay: None,
            winner: None,
            errors: Unreceived::default(),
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
