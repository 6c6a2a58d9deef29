//! `serve!`: runs work for each item, such that no item disturbs another and none is kept (rule 41).

use std::pin::pin;
use std::task::Poll;

use super::arm_set::Arms;
use super::feed::Feed;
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
            let mut feed = Feed::new(source);
            let mut arms = new_arms(ArmMode::Alone, I::Source::KIND);
            let mut is_cut_short = false;
            feed.coordinate(&mut arms, |feed, arms, context| {
                while let Some(ended) = arms.ended() {
                    is_cut_short |= ended.result.is_err() && running::is_stopping();
                    ended.finish();
                }
                feed.fill(context, arms, limit, &mut work);
                if !is_cut_short && feed.exhausted && arms.live() == 0 {
                    return Poll::Ready(());
                }
                feed.wait(arms, false)
            })
            .await;
        },
    )
}
