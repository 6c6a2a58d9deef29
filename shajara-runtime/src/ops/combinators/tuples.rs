//! `all!` and `race!`, whose arms come as a nested tuple: `(a, (b, ()))`.

use std::future::{pending, poll_fn};
use std::task::{Context, Poll};

use super::arm_set::discard;
use crate::base::label::Site;
use crate::kernel::arms::{self, NextArm};
use crate::kernel::{ArmEnd, ArmMode, ChildScope, Cx, Job, Join, running};

/// Implements `all!`.
#[inline]
pub fn all<A: AllArms>(_: Cx<'_>, site: &'static Site, arms: A) -> ChildScope<A, A::Values> {
    ChildScope::coordinate(site, arms, |arms| async move {
        let (joins, mut ends) = (arms.start(), Ends::of(A::Joins::COUNT, A::Joins::COUNT));
        while ends.next_loser().await.is_some() {}
        if ends.wanted > 0 {
            // The scope has been cancelled, so the coordinator is dropped here.
            pending().await
        }
        joins.take()
    })
}

/// What a coordinator knows of its arms.
struct Ends {
    /// How many have not ended.
    live: u64,
    /// How many more values the combinator needs.
    wanted: u64,
    /// The arm that has last given one.
    winner: u64,
}

impl Ends {
    #[inline]
    fn of(live: u64, wanted: u64) -> Self {
        let winner = 0;
        Self {
            live,
            wanted,
            winner,
        }
    }

    /// Waits for an arm to end with no value that the combinator needs, or else for the last arm to end.
    #[inline]
    fn next_loser(&mut self) -> impl Future<Output = Option<u64>> {
        poll_fn(|context| match self.live {
            0 => Poll::Ready(None),
            _ => self.poll_loser(context),
        })
    }

    fn poll_loser(&mut self, context: &mut Context<'_>) -> Poll<Option<u64>> {
        while self.live > 0 {
            let NextArm::Ended(ArmEnd { key, error, lost }) = arms::next_end(context) else {
                return running::wait_through_cancel();
            };
            self.live -= 1;
            if self.wanted == 0 || error.is_some() || lost {
                return Poll::Ready(Some(key));
            }
            (self.wanted, self.winner) = (self.wanted - 1, key);
        }
        Poll::Ready(None)
    }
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
    const COUNT: u64;

    fn take(self) -> Self::Values;
}

/// Wraps the private [`Join`], so that the public [`AllArms`] can name it.
pub struct ArmJoin<T>(Join<T>);

impl<T> Drop for ArmJoin<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.0.is_spent() {
            self.discard();
        }
    }
}

impl<T> ArmJoin<T> {
    #[cold]
    fn discard(&mut self) {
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
    const COUNT: u64 = 0;

    fn take(self) {}
}

impl<T, Rest: AllJoins> AllJoins for (ArmJoin<T>, Rest) {
    type Values = (T, Rest::Values);
    const COUNT: u64 = 1 + Rest::COUNT;

    #[cfg_attr(not(debug_assertions), inline(always))]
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
        let (mut joins, mut ends) = (arms.start(), Ends::of(A::Joins::COUNT, 1));
        while let Some(loser) = ends.next_loser().await {
            if let Some(value) = joins.take(loser) {
                discard(value);
            }
        }
        if ends.wanted > 0 {
            // As in `all`.
            pending().await
        }
        joins.take(ends.winner).expect("the winner has a value")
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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take(&mut self, key: u64) -> Option<T> {
        if key == Rest::COUNT {
            self.0.0.take()
        } else {
            self.1.take(key)
        }
    }
}
