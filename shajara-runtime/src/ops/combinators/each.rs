//! `each!`: runs work for each item, at most `limit` at once, and returns the values in item order.

use std::collections::VecDeque;
use std::pin::pin;
use std::{iter, mem};

use super::arm_set::{ArmResult, Arms, NextItem, discard};
use super::coordinator::{Collector, FeedStatus, coordinate};
use super::items::{ItemSource, Items, SourceKind};
use crate::base::label::Site;
use crate::kernel::{ArmMode, BorrowGuard, ChildScope, Cx, Job};

const NO_ROOM: &str = "the `limit` of `each!` must be at least 1; leave it out for no limit";

/// For how many values there is room at first, at most. A source may be endless.
const ROOM_AT_FIRST: usize = 64;

/// Implements `each!`.
#[allow(clippy::type_complexity)]
#[track_caller]
pub fn each<M, I, A, F, W, T>(
    _: Cx<'_>,
    site: &'static Site,
    items: I,
    limit: Option<usize>,
    new_arms: fn(ArmMode, SourceKind) -> A,
    work: F,
) -> ChildScope<
    (
        I::Source,
        usize,
        fn(ArmMode, SourceKind) -> A,
        F,
        BorrowGuard<W, T>,
    ),
    Vec<T>,
>
where
    I: Items<M>,
    F: FnMut(I::Item) -> Job<W, T>,
    A: Arms<W, T>,
{
    let limit = limit.unwrap_or(usize::MAX);
    let source = items.into_source();
    assert!(limit > 0 || source.bounds().0 == 0, "{NO_ROOM}");
    let captures = (source, limit, new_arms, work, BorrowGuard::NEW);
    ChildScope::coordinate(
        site,
        captures,
        |(source, limit, new_arms, mut work, _)| async move {
            let expected = source.bounds().0;
            let source = pin!(Some(source));
            let mut arms = new_arms(ArmMode::Every, I::Source::KIND);
            let mut each = Each::new(limit, expected);
            coordinate(source, &mut arms, &mut each, |item| {
                assert!(limit > 0, "{NO_ROOM}");
                work(item)
            })
            .await
        },
    )
}

/// Keeps the values until every item has one.
struct Each<T> {
    limit: usize,
    values: InOrder<T>,
    /// Whether every arm that has ended gave a value.
    is_whole: bool,
}

impl<T> Each<T> {
    /// There will be at least `expected` items.
    fn new(limit: usize, expected: usize) -> Self {
        Self {
            // A limit of 0 is valid only for an empty source, so pull once to check.
            limit: limit.max(1),
            values: InOrder::with_capacity(expected.min(ROOM_AT_FIRST)),
            is_whole: true,
        }
    }
}

impl<T> Collector<T> for Each<T> {
    type Output = Vec<T>;
    const COLLECTS_IN_BULK: bool = true;

    fn collect(&mut self, ended: ArmResult<T>) {
        match ended.result {
            Ok(value) => self.values.put(ended.number, value),
            Err(_) => self.is_whole = false,
        }
    }

    fn admits(&self, status: FeedStatus) -> bool {
        status.live < self.limit
    }

    fn on_start(&mut self, status: FeedStatus) -> NextItem {
        NextItem::under_limit(status.live + 1, self.limit)
    }

    fn conclude(&mut self, status: FeedStatus) -> Option<Vec<T>> {
        let is_done = self.is_whole && status.is_exhausted && status.live == 0;
        is_done.then(|| mem::take(&mut self.values.done))
    }
}

/// Takes the first of `values`, unless that is a gap.
pub(crate) fn pop_ready<T>(values: &mut VecDeque<Option<T>>) -> Option<T> {
    let value = values.front_mut()?.take()?;
    values.pop_front();
    Some(value)
}

/// A reorder buffer: accepts values in any order, and sorts them by their index.
struct InOrder<T> {
    done: Vec<T>,
    /// The values that arrived before an earlier one. Slot 0 is for the index `done.len()`.
    early: VecDeque<Option<T>>,
}

impl<T> Drop for InOrder<T> {
    fn drop(&mut self) {
        let early = self.early.drain(..).flatten();
        self.done.drain(..).chain(early).for_each(discard);
    }
}

impl<T> InOrder<T> {
    fn with_capacity(capacity: usize) -> Self {
        Self {
            done: Vec::with_capacity(capacity),
            early: VecDeque::new(),
        }
    }

    fn put(&mut self, number: usize, value: T) {
        // Zero-sized values need no reordering, so a server's endless loop over a channel uses no
        // memory here.
        if size_of::<T>() == 0 || (number == self.done.len() && self.early.is_empty()) {
            return self.done.push(value);
        }
        let place = number - self.done.len();
        if place >= self.early.len() {
            self.early.resize_with(place + 1, || None);
        }
        self.early[place] = Some(value);
        self.done
            .extend(iter::from_fn(|| pop_ready(&mut self.early)));
        if self.early.len() < self.early.capacity() / 16 {
            self.early.shrink_to(self.early.capacity() / 4 + 64);
        }
    }
}
