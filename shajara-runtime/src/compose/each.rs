//! `each!`.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::{iter, mem};

use super::arms::{Arms, discard, drive};
use super::items::Feed;
use super::{Enter, Items};
use crate::label::Site;
use crate::lower::Job;
use crate::raw::Cx;
use crate::tree::Contest;

/// `each!`.
#[track_caller]
pub fn each<M, I, F, W, T>(
    _: Cx<'_>,
    site: &'static Site,
    items: I,
    limit: Option<usize>,
    mut work: F,
) -> Enter<(I::Source, F, W), Vec<T>>
where
    I: Items<M>,
    F: FnMut(I::Item) -> Job<W, T>,
{
    let limit = limit.unwrap_or(usize::MAX);
    assert!(
        limit > 0,
        "the `limit` of `each!` must be at least 1; leave it out for no limit"
    );
    let source = items.into_source();
    drive(site, async move {
        let source = pin!(source);
        let (mut feed, mut arms) = (Feed::new(source), Arms::new(Contest::Every));
        let (mut values, mut whole) = (InOrder::default(), true);
        poll_fn(|context| {
            while let Some(ended) = arms.ended() {
                match ended.result {
                    Ok(value) => values.put(ended.number, value),
                    Err(_) => whole = false,
                }
            }
            while arms.live() < limit
                && let Some(item) = feed.pull(context)
            {
                arms.start(work(item));
            }
            if whole && feed.exhausted && arms.live() == 0 {
                return Poll::Ready(mem::take(&mut values.done));
            }
            arms.wait()
        })
        .await
    })
}

/// Puts values that come in any order into the order of their numbers.
struct InOrder<T> {
    done: Vec<T>,
    /// Those that have come ahead of their turn, from the number `done.len()` on.
    early: VecDeque<Option<T>>,
}

impl<T> Default for InOrder<T> {
    fn default() -> Self {
        Self {
            done: Vec::new(),
            early: VecDeque::new(),
        }
    }
}

impl<T> Drop for InOrder<T> {
    fn drop(&mut self) {
        let early = self.early.drain(..).flatten();
        self.done.drain(..).chain(early).for_each(discard);
    }
}

impl<T> InOrder<T> {
    fn put(&mut self, number: usize, value: T) {
        // Values of no size have no order, so a server's loop over a channel takes no room.
        if size_of::<T>() == 0 {
            return self.done.push(value);
        }
        let place = number - self.done.len();
        if place >= self.early.len() {
            self.early.resize_with(place + 1, || None);
        }
        self.early[place] = Some(value);
        self.done.extend(iter::from_fn(|| {
            self.early.pop_front_if(|front| front.is_some())?
        }));
    }
}
