//! `any!`.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use super::arms::{Arms, Ended, discard, drive, is_stopping};
use super::items::Feed;
use super::{Enter, Items};
use crate::failure::Fault;
use crate::label::Site;
use crate::lower::Job;
use crate::raw::Cx;
use crate::time::Sleep;
use crate::tree::{Contest, Unreceived, fail_running, with_running};

/// `any!`.
pub fn any<M, I, F, W, T>(
    _: Cx<'_>,
    site: &'static Site,
    items: I,
    stagger: Option<Duration>,
    mut work: F,
) -> Enter<(I::Source, F, W), T>
where
    I: Items<M>,
    F: FnMut(I::Item) -> Job<W, T>,
{
    let source = items.into_source();
    drive(site, async move {
        let source = pin!(source);
        let (mut feed, mut arms) = (Feed::new(source), Arms::new(Contest::Success));
        let mut standing = Standing {
            winner: None,
            errors: Unreceived::default(),
        };
        // How many items are due to start, and the wait until one more is.
        let (mut due, mut delay) = (1_usize, None::<Sleep>);
        poll_fn(|context| {
            while let Some(ended) = arms.ended() {
                standing.hear(ended);
                due += 1;
            }
            if delay
                .as_mut()
                .is_some_and(|delay| Pin::new(delay).poll(context).is_ready())
            {
                (due, delay) = (due.max(1), None);
            }
            if standing.winner.is_none()
                && (due > 0 || stagger.is_none())
                && let Some(item) = feed.pull(context)
            {
                let job = work(item);
                (due, delay) = (due.saturating_sub(1), stagger.map(Sleep::new));
                // Its next turn polls the delay, if nothing else is due.
                arms.start_now(job, true);
            }
            if arms.live() == 0 {
                if let Some(winner) = standing.winner.take() {
                    return Poll::Ready(winner);
                }
                if feed.exhausted && !is_stopping() {
                    standing.give_up();
                }
            }
            arms.wait()
        })
        .await
    })
}

struct Standing<T> {
    winner: Option<T>,
    /// The errors that a success would discard.
    errors: Unreceived,
}

impl<T> Standing<T> {
    fn hear(&mut self, ended: Ended<T>) {
        match ended.result {
            Ok(value) if self.winner.is_some() => discard(value),
            Ok(value) => {
                self.winner = Some(value);
                with_running(|state, driver| state.cancel_arms(state.home(driver), None));
                self.errors.0.drain(..).for_each(discard);
            }
            // No success excuses a panic, or a failure in cleanup.
            Err(error)
                if error.is_panic()
                    || error.has_failed_cleanup()
                    || (ended.lost && error.has_failures()) =>
            {
                self.errors.0.push(error);
                self.give_up();
            }
            Err(error) if self.winner.is_some() => discard(error),
            Err(error) if error.has_failures() || !is_stopping() => self.errors.0.push(error),
            Err(_) => {}
        }
    }

    /// Fails the scope with every error so far.
    fn give_up(&mut self) {
        if self.errors.0.is_empty() {
            fail_running(Fault::error("`any!` was given no items"));
        }
        self.errors
            .0
            .drain(..)
            .for_each(|error| fail_running(error.into_fault()));
    }
}
