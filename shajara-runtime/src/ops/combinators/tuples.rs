//! `all!` and `race!`, whose arms come as a nested tuple: `(a, (b, ()))`.

use std::future::{pending, poll_fn};
use std::task::Poll;

use super::arm_set::discard;
use crate::base::label::Site;
use crate::kernel::arms::{self, NextArm};
use crate::kernel::{ArmEnd, ArmMode, ChildScope, Cx, Job, Join, running};

/// Implements `all!`.
#[inline]
pub fn all<A: AllArms>(_: Cx<'_>, site: &'static Site, arms: A) -> ChildScope<A, A::Values> {
    ChildScope::coordinate(site, arms, |arms| async move {
        let joins = arms.start();
        wait_for_values(A::Joins::COUNT).await;
        joins.take()
    })
}

/// Waits for that many arms to end. If any has no value, the scope has been cancelled, so the
/// coordinator suspends here until it is dropped.
async fn wait_for_values(count: usize) {
    let mut whole = true;
    for _ in 0..count {
        let end = next_arm_end().await;
        whole &= end.error.is_none() && !end.lost;
    }
    if !whole {
        pending().await
    }
}

#[inline]
fn next_arm_end() -> impl Future<Output = ArmEnd> {
    poll_fn(|context| match arms::next_end(context) {
        NextArm::Ended(end) => Poll::Ready(end),
        NextArm::Pending | NextArm::Promoted => running::wait_through_cancel(),
    })
}

/// The arms of `all!`, which may each return a different type.
pub trait AllArms {
    type Values;
    type Joins: AllJoins<Values = Self::Values>;

    fn start(self) -> Self::Joins;
}

/// The claims on the values of those arms.
pub trait AllJoins {
    type Values;
    const COUNT: usize;

    fn take(self) -> Self::Values;
}

/// Wraps the private [`Join`], so that the public [`AllArms`] can name it.
pub struct ArmJoin<T>(Join<T>);

impl<T> Drop for ArmJoin<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(value) = self.0.take() {
            discard(value);
        }
    }
}

impl AllArms for () {
    type Values = ();
    type Joins = ();

    fn start(self) {}
}

impl<W, T, Rest: AllArms> AllArms for (Job<W, T>, Rest) {
    type Values = (T, Rest::Values);
    type Joins = (ArmJoin<T>, Rest::Joins);

    #[inline]
    fn start(self) -> Self::Joins {
        let join = arms::start(self.0, ArmMode::Every, 0);
        (ArmJoin(join), self.1.start())
    }
}

impl AllJoins for () {
    type Values = ();
    const COUNT: usize = 0;

    fn take(self) {}
}

impl<T, Rest: AllJoins> AllJoins for (ArmJoin<T>, Rest) {
    type Values = (T, Rest::Values);
    const COUNT: usize = 1 + Rest::COUNT;

    #[inline]
    fn take(self) -> Self::Values {
        let (mut first, rest) = self;
        let value = first.0.take().expect("an arm with no error has a value");
        (value, rest.take())
    }
}

/// Implements `race!`.
#[inline]
pub fn race<T, A: RaceArms<T>>(_: Cx<'_>, site: &'static Site, arms: A) -> ChildScope<A, T> {
    ChildScope::coordinate(site, arms, |arms| async move {
        let (mut joins, mut winner) = (arms.start(), None);
        for _ in 0..A::Joins::COUNT {
            let end = next_arm_end().await;
            let value = joins.take(end.key);
            if winner.is_none() && end.error.is_none() && !end.lost {
                winner = value;
            } else if let Some(value) = value {
                discard(value);
            }
        }
        match winner {
            Some(value) => value,
            // As in `wait_for_values`.
            None => pending().await,
        }
    })
}

/// The arms of `race!`, which all return a `T`.
#[diagnostic::on_unimplemented(
    message = "the arms of `race!` must all give the same type",
    note = "have each arm give a variant of one enum"
)]
pub trait RaceArms<T> {
    type Joins: RaceJoins<T>;

    fn start(self) -> Self::Joins;
}

/// The claims on the values of those arms. An arm's key is the number of arms after it.
pub trait RaceJoins<T> {
    const COUNT: u64;

    fn take(&mut self, key: u64) -> Option<T>;
}

impl<T> RaceArms<T> for () {
    type Joins = ();

    fn start(self) {}
}

impl<W, T, Rest: RaceArms<T>> RaceArms<T> for (Job<W, T>, Rest) {
    type Joins = (ArmJoin<T>, Rest::Joins);

    #[inline]
    fn start(self) -> Self::Joins {
        let join = arms::start(self.0, ArmMode::First, Rest::Joins::COUNT);
        (ArmJoin(join), self.1.start())
    }
}

impl<T> RaceJoins<T> for () {
    const COUNT: u64 = 0;

    #[inline]
    fn take(&mut self, _: u64) -> Option<T> {
        None
    }
}

impl<T, Rest: RaceJoins<T>> RaceJoins<T> for (ArmJoin<T>, Rest) {
    const COUNT: u64 = 1 + Rest::COUNT;

    #[inline]
    fn take(&mut self, key: u64) -> Option<T> {
        if key == Rest::COUNT {
            self.0.0.take()
        } else {
            self.1.take(key)
        }
    }
}
