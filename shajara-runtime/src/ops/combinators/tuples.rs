//! `all!` and `race!`, whose arms come as a nested tuple: `(a, (b, ()))`.

use slotmap::{DefaultKey, Key};

use super::arm_set::{ArmSet, discard, finish, next_arm_end};
use crate::base::label::Site;
use crate::kernel::{ArmMode, ChildScope, Cx, Job, Join, arms};

/// Implements `all!`.
pub fn all<A: AllArms>(_: Cx<'_>, site: &'static Site, arms: A) -> ChildScope<A, A::Values> {
    ChildScope::coordinate(site, arms, |arms| async move {
        let joins = arms.start();
        wait_for_values(A::Joins::COUNT).await;
        joins.take()
    })
}

/// Waits for that many arms to end. If any has no value, the coordinator stops here.
async fn wait_for_values(count: usize) {
    let mut whole = true;
    for _ in 0..count {
        whole &= next_arm_end().await.error.is_none();
    }
    finish(whole.then_some(())).await;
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
    fn drop(&mut self) {
        discard(self.0.take());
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

    fn start(self) -> Self::Joins {
        let join = arms::start(self.0, ArmMode::Every, DefaultKey::null());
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

    fn take(self) -> Self::Values {
        let (mut first, rest) = self;
        let value = first.0.take().expect("an arm with no error has a value");
        (value, rest.take())
    }
}

/// Implements `race!`.
pub fn race<T, A: RaceArms<T>>(_: Cx<'_>, site: &'static Site, arms: A) -> ChildScope<A, T> {
    ChildScope::coordinate(site, arms, |arms| async move {
        let mut set = RaceSet(ArmSet::new(ArmMode::First));
        arms.start(&mut set);
        let mut winner = None;
        while set.0.live() > 0 {
            let ended = set.0.collect(next_arm_end().await);
            winner = winner.or(ended.result.ok());
        }
        finish(winner).await
    })
}

/// The arms of `race!`, which all return a `T`.
#[diagnostic::on_unimplemented(
    message = "the arms of `race!` must all give the same type",
    note = "have each arm give a variant of one enum"
)]
pub trait RaceArms<T> {
    fn start(self, set: &mut RaceSet<T>);
}

/// Wraps the private [`ArmSet`], so that the public [`RaceArms`] can name it.
pub struct RaceSet<T>(ArmSet<T>);

impl<T> RaceArms<T> for () {
    fn start(self, _: &mut RaceSet<T>) {}
}

impl<W, T, Rest: RaceArms<T>> RaceArms<T> for (Job<W, T>, Rest) {
    fn start(self, set: &mut RaceSet<T>) {
        set.0.start(self.0);
        self.1.start(set);
    }
}
