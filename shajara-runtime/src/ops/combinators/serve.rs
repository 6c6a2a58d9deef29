//! `serve!`: runs work for each item, such that no item disturbs another and none is kept (rule 41).

use std::pin::pin;

use super::arm_set::{ArmResult, Arms, NextItem};
use super::coordinator::{Collector, FeedStatus, coordinate};
use super::items::{ItemSource, Items, SourceKind};
use crate::base::label::Site;
use crate::kernel::{ArmMode, BorrowGuard, ChildScope, Cx, Job, running};

/// Implements `serve!`.
#[allow(clippy::type_complexity)]
#[track_caller]
pub fn serve<M, I, A, F, W, T>(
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
    (),
>
where
    I: Items<M>,
    F: FnMut(I::Item) -> Job<W, T>,
    A: Arms<W, T>,
{
    let limit = limit.unwrap_or(usize::MAX);
    assert!(
        limit > 0,
        "the `limit` of `serve!` must be at least 1; leave it out for no limit"
    );
    let captures = (items.into_source(), limit, new_arms, work, BorrowGuard::NEW);
    ChildScope::coordinate(
        site,
        captures,
        |(source, limit, new_arms, mut work, _)| async move {
            let source = pin!(Some(source));
            let mut arms = new_arms(ArmMode::Alone, I::Source::KIND);
            let mut serve = Serve {
                limit,
                is_cut_short: false,
            };
            coordinate(source, &mut arms, &mut serve, &mut work).await;
        },
    )
}

/// Drops each value, and reports each error.
struct Serve {
    limit: usize,
    /// Whether an arm has ended with no value since the combinator was cancelled.
    is_cut_short: bool,
}

impl<T> Collector<T> for Serve {
    type Output = ();

    fn collect(&mut self, ended: ArmResult<T>) {
        self.is_cut_short |= ended.result.is_err() && running::is_stopping();
        ended.finish();
    }

    fn admits(&self, status: FeedStatus) -> bool {
        status.live < self.limit
    }

    fn on_start(&mut self, status: FeedStatus) -> NextItem {
        NextItem::under_limit(status.live + 1, self.limit)
    }

    fn conclude(&mut self, status: FeedStatus) -> Option<()> {
        (!self.is_cut_short && status.is_exhausted && status.live == 0).then_some(())
    }
}
